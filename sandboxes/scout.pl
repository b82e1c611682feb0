# The scout: it tells which files of a container have changed since it last looked, and what the threads are doing.
# It is Perl because every Debian and Ubuntu image has that, and bash cannot ask the kernel for change notices.
# It loads no module, starts no process and writes no file. control.sh has a slower way to each answer.
#
# A request is NUL-terminated words, and then an empty one. The answer goes to descriptor 3, as NUL-terminated fields
# of which the last is "end". A line on stdout then lets the control shell go on.

my ($title, $machine) = @ARGV;
my %calls_on = (x86_64 => [332, 294, 254], aarch64 => [291, 26, 27]);
my ($STATX, $INOTIFY_INIT, $INOTIFY_ADD_WATCH) = @{ $calls_on{$machine} or exit };

my ($AT_FDCWD, $AT_SYMLINK_NOFOLLOW, $AT_STATX_FORCE_SYNC, $STATX_BASIC_STATS) = (-100, 0x100, 0x2000, 0x7ff);
my ($IN_WRITTEN, $IN_ATTRIB, $IN_ARRIVED, $IN_LEFT) = (0x2 | 0x8, 0x4, 0x80 | 0x100, 0x40 | 0x200);
my ($IN_OVERFLOW, $IN_IGNORED, $IN_ONLY_A_DIRECTORY, $O_NONBLOCK) = (0x4000, 0x8000, 0x3000000, 0x800);
my %is_absence = map { $_ => 1 } 2, 20, 40;    # ENOENT, ENOTDIR and ELOOP
my %letter_of = (1 => 'p', 2 => 'c', 4 => 'd', 6 => 'b', 8 => 'f', 10 => 'l', 12 => 's');
# These are mounts of their own, so their directory gets no notice of them.
my @mounted_files = qw(/etc/hosts /etc/hostname /etc/resolv.conf);

my ($answer, $asker, $since, $file_system, $most_walked, @roots, %is_skipped);
my %rows_in;        # For each listed directory, the row that was last reported of each name in it.
my %root_rows;
my %unlisted;       # The directories that are as the image has them, in a listed one.
my %entered;        # The directories that are listed though they are old.
my %has_links;      # The files with several names.
my $visits;
my ($notices, $has_given_up, $most_watches, %directory_of, $must_walk);

sub slurp {
    open(my $file, '<', $_[0]) or return '';
    sysread($file, my $content, 4096);
    chop $content if substr($content, -1) eq "\n";
    return $content;
}

sub names_in {
    opendir(my $directory, $_[0]) or return;
    return grep { $_ ne '.' && $_ ne '..' } readdir $directory;
}

# Files

# Returns the number of links, the owner, the group, the mode, the inode, the size and two times, or nothing.
sub status {
    my ($path, $flags) = @_;
    my $buffer = "\0" x 256;
    if (syscall($STATX, $AT_FDCWD, $path, $AT_SYMLINK_NOFOLLOW | $flags, $STATX_BASIC_STATS, $buffer) < 0) {
        return if $is_absence{ $! + 0 };
        die "$path: $!";
    }
    return unpack 'x16 L L L S x2 Q Q x48 q L x4 q L', $buffer;
}

# Before an overlay changes a path, it copies every directory above it, and a copy has a new change time.
# So nothing has changed below an old directory.
sub may_hold_changes {
    my ($path, $changed_at) = @_;
    return 1 if $rows_in{$path} || $entered{$path} || $file_system eq 'other' || $changed_at > $since;
    return scalar grep { $_ ne '/' && index("$path/", "$_/") == 0 || $_ eq $path } @roots;
}

sub rows_beside {
    my ($path) = @_;
    return (\%root_rows, $path) if $is_skipped{$path};
    my $slash = rindex $path, '/';
    return ($rows_in{ substr($path, 0, $slash) || '/' }, substr $path, $slash + 1);
}

sub child { $_[0] eq '/' ? "/$_[1]" : "$_[0]/$_[1]" }

sub forget_below {
    my ($path) = @_;
    my $rows = delete $rows_in{$path} or return;
    forget(child($path, $_), $rows, $_) for keys %$rows;
}

sub forget {
    my ($path, $rows, $name) = @_;
    delete $rows->{$name} or return;
    forget_below($path);
    delete $unlisted{$path};
    $must_walk = 1 if delete $has_links{$path};
    print $answer "$path\0\0\0";
}

# Reports a path if it has changed. A listed directory is read again only if `$is_deep`.
sub visit {
    my ($path, $rows, $name, $is_deep, $was_written) = @_;
    $visits++;
    my @status = status($path, 0) or return forget($path, $rows, $name);
    my $letter = $letter_of{ $status[3] >> 12 };
    if ($letter eq 'd' && $file_system eq 'fuse' && !$rows_in{$path}) {
        # The kernel does not know that the directory was copied, and would answer from its cache.
        @status = status($path, $AT_STATX_FORCE_SYNC) or return forget($path, $rows, $name);
    }
    my ($links, $user, $group, $mode, $inode, $size, @times) = @status;
    $letter = 'D' if $letter eq 'd' && may_hold_changes($path, $times[0] + $times[1] / 1e9);
    my $row = sprintf "%s %o %u:%u %u %u %d.%09u %d.%09u\0%s\0", $letter, $mode & 07777, $user, $group, $size, $inode,
        @times, $letter eq 'l' ? readlink $path : '';

    if ($was_written || $row ne $rows->{$name}) {
        $rows->{$name} = $row;
        print $answer "$path\0$row";
        forget_below($path) if $letter ne 'D';
        if ($letter eq 'd') { $unlisted{$path} = 1 } else { delete $unlisted{$path} }
        # A write through one name of a file brings no notice of its other names.
        $must_walk = 1 if delete $has_links{$path};
        $must_walk = $has_links{$path} = 1 if $letter eq 'f' && $links > 1;
    }
    list($path) if $letter eq 'D' && ($is_deep || !$rows_in{$path});
}

sub list {
    my ($directory) = @_;
    # The watch comes first, so that whatever the listing misses is noticed.
    watch($directory) if $notices;
    my $rows = $rows_in{$directory} ||= {};
    my $handle;
    opendir($handle, $directory) or $is_absence{ $! + 0 } or die "$directory: $!";
    my %is_there = map { $_ => 1 } readdir $handle;
    closedir $handle;
    delete @is_there{ '.', '..' };
    forget(child($directory, $_), $rows, $_) for grep { !$is_there{$_} } keys %$rows;
    for my $name (keys %is_there) {
        my $path = child($directory, $name);
        visit($path, $rows, $name, 1) unless $is_skipped{$path};
    }
}

sub revisit {
    my ($path, $is_deep, $was_written) = @_;
    my ($rows, $name) = rows_beside($path);
    return if !$rows || $is_skipped{$path} && !$root_rows{$path};
    visit($path, $rows, $name, $is_deep, $was_written);
}

sub walk {
    $visits = 0;
    visit($_, \%root_rows, $_, 1) for @roots;
}

# Notices

sub start_notices {
    # The limit is shared with the agent's programs and with the other containers.
    $most_watches = slurp('/proc/sys/fs/inotify/max_user_watches') / 8;
    my $descriptor = syscall($INOTIFY_INIT, $O_NONBLOCK);
    return give_up_notices() if $descriptor < 0 || !open($notices, '<&=', $descriptor);
    watch($_) for keys %rows_in;
}

sub give_up_notices {
    undef $notices;
    %directory_of = ();
    $has_given_up = $must_walk = 1;
}

sub watch {
    my ($directory) = @_;
    return if !$notices;
    my $events = $IN_WRITTEN | $IN_ATTRIB | $IN_ARRIVED | $IN_LEFT | $IN_ONLY_A_DIRECTORY;
    my $watch = syscall($INOTIFY_ADD_WATCH, fileno $notices, $directory, $events);
    return if $watch < 0 && $is_absence{ $! + 0 };
    return give_up_notices() if $watch < 0 || keys %directory_of >= $most_watches;
    $directory_of{$watch} = $directory;
}

# Returns the events of each path that was noticed. A program that writes without rest cannot hold this up.
sub take_notices {
    my %events_of;
    for (1 .. 64) {
        sysread($notices, my $buffer, 1 << 16) or return \%events_of;
        my @fields = unpack '(l L x4 L/Z*)*', $buffer;
        while (my ($watch, $events, $name) = splice @fields, 0, 3) {
            $must_walk = 1 if $events & $IN_OVERFLOW;
            my $directory = $directory_of{$watch} // next;
            delete $directory_of{$watch} if $events & $IN_IGNORED;
            $events_of{$directory} |= $IN_ATTRIB;
            $events_of{ child($directory, $name) } |= $events if $name ne '';
        }
    }
    $must_walk = 1;
    return \%events_of;
}

sub follow_notices {
    my $events_of = take_notices();
    # In this order a directory comes before what it holds.
    for my $path (sort keys %$events_of) {
        revisit($path, $events_of->{$path} & $IN_ARRIVED, $events_of->{$path} & $IN_WRITTEN);
    }
    revisit($_) for keys %unlisted, @mounted_files;
}

# Requests

# look ASKER quick|full SINCE FILE_SYSTEM MOST_WALKED ROOT...: the first field says whether all rows follow, or only
# those that are news to this asker. Notices are used only where a walk visits more than MOST_WALKED paths.
sub look {
    (my ($who, $how), $since, $file_system, $most_walked, @roots) = @_;
    print $answer $who eq $asker ? "news\0" : "all\0";
    $must_walk = $how ne 'quick' || !$notices;
    if ($who ne $asker) {
        %$_ = () for \%rows_in, \%root_rows, \%unlisted, \%entered, \%has_links;
        %is_skipped = map { $_ => 1 } qw(/proc /sys /dev), @roots;
        ($asker, $must_walk) = ($who, 1);
    }
    follow_notices() if $notices;
    return if !$must_walk;
    walk();
    return if $notices || $has_given_up || $visits <= $most_walked;
    start_notices();
    # This finds what was written before its directory had a watch.
    walk();
}

# enter ASKER DIRECTORY...: lists these from now on, whatever their age.
sub enter {
    my ($who, @directories) = @_;
    die 'another asker came in between' if $who ne $asker;
    print $answer "news\0";
    for my $directory (@directories) {
        $entered{$directory} = 1;
        revisit($directory);
    }
}

# contents MOST_BYTES PATH...: the path and, in hexadecimal, the content of each file that is no longer than that.
sub contents {
    my ($most_bytes, @paths) = @_;
    for my $path (@paths) {
        # A named pipe may have taken the file's place.
        sysopen(my $file, $path, $O_NONBLOCK) or next;
        next if !-f $file;
        my $length = read($file, my $content, $most_bytes + 1) // next;
        print $answer "$path\0", unpack('H*', $content), "\0" if $length <= $most_bytes;
    }
}

sub threads {
    my $control = getppid;
    for my $pid (sort { $a <=> $b } grep { /^\d+$/ && $_ != $$ && $_ != $control } names_in('/proc')) {
        for my $task (map { "/proc/$pid/task/$_" } names_in("/proc/$pid/task")) {
            my $stat = slurp("$task/stat") or next;
            my $channel = slurp("$task/wchan");
            my $call = slurp("$task/syscall");
            my $is_on_device = $call =~ /^\S+ 0x([0-9a-f]{1,8}) / && -c "$task/fd/" . hex $1;
            print $answer map { "$_\0" } "/proc/$pid $stat", $channel, $call, $is_on_device ? 'c' : '',
                slurp("$task/schedstat");
        }
    }
}

sub serve {
    my %handlers = (look => \&look, enter => \&enter, contents => \&contents, threads => \&threads);
    $handlers{ready} = sub { status('/', 0) };
    local $/ = "\0";
    my @words;
    while (my $word = <DATA>) {
        chomp $word;
        if ($word ne '') {
            push @words, $word;
            next;
        }
        my ($name, @arguments) = splice @words;
        $handlers{$name}->(@arguments);
        # Turning this on sends what is buffered.
        select $answer;
        print "end\0";
        $| = 1;
        $| = 0;
        syswrite STDOUT, "\n";
    }
}

$0 = $title;
# If the container runs out of memory, the scout goes before any of the agent's processes.
if (open my $score, '>', '/proc/self/oom_score_adj') { print $score 1000 }
open($answer, '>&=', 3) and serve();
__END__
