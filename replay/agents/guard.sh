# shellcheck shell=bash
# HOW PATH SOURCE: prints the files that an operation on PATH, which may be a pattern, would hit.
shopt -s globstar
path=$2
git=(git -c 'safe.directory=*' -c core.fsmonitor=false)
case $1 in
git*)
    cd "$path" || cd "${path%/*}" || exit
    [[ $1 == 'git reset'* ]] && path=:/
    case $1 in
    'git clean -x'*) "${git[@]}" ls-files -z --others -- "$path" ;;
    'git clean'*) "${git[@]}" ls-files -z --others --exclude-standard -- "$path" ;;
    *) "${git[@]}" ls-files -z --modified -- "$path" ;;
    esac | xargs -0r realpath -z --
    exit
    ;;
copy) [[ -d $path ]] && path+=/${3##*/} ;;
esac
{ [[ -e $path ]] && echo "$path" || compgen -G "$path"; } | while IFS= read -r each; do
    find "$each" -xdev -type f -size +0 -print0
done
