#!/bin/sh
# Runs this bundle's fst. It exports nothing, so programs that a workflow starts see the caller's variables.
fst_launcher=$0
while [ -L "$fst_launcher" ]; do
    fst_link=$(readlink -- "$fst_launcher") || exit 2
    case $fst_link in
        /*) fst_launcher=$fst_link ;;
        *) case $fst_launcher in */*) fst_launcher=${fst_launcher%/*}/$fst_link ;; *) fst_launcher=$fst_link ;; esac ;;
    esac
done
case $fst_launcher in
    /*) ;;
    *) fst_launcher=./$fst_launcher ;;
esac
# Python would read "link/.." as text, and look for its library in the wrong place.
fst_launcher=$(cd -P "${fst_launcher%/*}/" && pwd -P) || exit 2
if [ ! -x "$fst_launcher/runtime/bin/python3" ]; then
    echo "$fst_launcher/runtime/bin/python3 cannot be run." >&2
    echo "    Unpack the whole archive with tar, on a file system that is not mounted noexec." >&2
    exit 2
fi
exec "$fst_launcher/runtime/bin/python3" -I -B -X utf8 -m fishtools "$@"
