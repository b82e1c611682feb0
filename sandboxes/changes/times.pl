# Sets the modification times of paths, and follows no link. `set_times` in control.sh is its slow twin.
# The input is NUL-terminated words: seconds, nanoseconds and a path for each. It prints something if all went well.

my %utimensat_on = (x86_64 => 280, aarch64 => 88);
my $UTIMENSAT = $utimensat_on{ $ARGV[0] } or exit;
my ($AT_FDCWD, $AT_SYMLINK_NOFOLLOW, $UTIME_OMIT) = (-100, 0x100, (1 << 30) - 2);

$/ = "\0";
chomp(my @words = <STDIN>);
while (my ($seconds, $nanoseconds, $path) = splice @words, 0, 3) {
    my $times = pack 'q4', 0, $UTIME_OMIT, $seconds, $nanoseconds;
    syscall($UTIMENSAT, $AT_FDCWD, $path, $times, $AT_SYMLINK_NOFOLLOW) == 0 or exit;
}
print 'y';
