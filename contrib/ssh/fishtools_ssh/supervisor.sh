# Runs one command on the server, in any POSIX sh. It is sent with these before it: fst_token, fst_grace
# (seconds), fst_stdin (how many bytes follow), fst_values (how many of those are a script's values, which come
# before the command's input), fst_direct (set if the output goes straight to the session) and the function
# fst_command.
#
# Standard input is a lifeline. When it ends, because the call was cancelled, the connection was lost or fst
# was killed, the watcher ends the command's whole tree. That takes no second session, which a server at its
# MaxSessions would refuse. A cancelled call first sends the line TERM, or INT if the user interrupted the run.

# A line "pid parent group state" for each process.
fst_table() {
    if [ -r /proc/self/stat ]; then
        cat /proc/[0-9]*/stat | sed 's/^\([0-9]*\) (.*) \(.\) \([0-9]*\) \([0-9]*\) .*/\1 \3 \4 \2/'
    else
        ps -A -o pid= -o ppid= -o pgid= -o state=
    fi
}

# The live processes of this call: those in $1, in this shell's group or with the token, and all below them.
# Under sudo, the group's leader is sudo itself, which is spared.
# Parents come first: a shell whose child was signalled before it could exit without running its trap.
fst_tree() {
    fst_marked=$(grep -l "FISHTOOLS_SSH_CALL=$fst_token" /proc/[0-9]*/environ | cut -d/ -f3)
    fst_table | awk -v root=$$ -v group="${fst_group:-$$}" -v watcher="$fst_watcher" -v relays=" $fst_relays " \
        -v known="$(echo $1 $fst_marked)" '
        BEGIN { count = split(known, list, " "); for (i = 1; i <= count; i++) ours[list[i]] = 1 }
        $4 !~ /^Z/ { parent[$1] = $2; if (($3 == group && $1 != group) || $1 == root) ours[$1] = 1 }
        END {
            for (pid in parent) {
                found = steps = 0
                for (up = pid; up != watcher && (up in parent) && steps++ < 999; up = parent[up])
                    if (up in ours) found = 1
                if (found && up != watcher && pid != root && !index(relays, " " pid " "))
                    level[steps] = level[steps] pid "\n"
            }
            for (steps = 0; steps <= 1000; steps++) printf "%s", level[steps]
        }'
}

# Those of some processes that do not ignore INT, as background jobs do. Without /proc, all of them.
fst_hearing() {
    for fst_pid; do
        grep -q '^SigIgn:.*[2367abef]$' "/proc/$fst_pid/status" || echo "$fst_pid"
    done
}

# Sends INT, and waits for those that hear it, for most of the grace period.
fst_interrupt() {
    fst_heard=$(fst_hearing $fst_left)
    kill -INT $fst_left
    while [ -n "$fst_heard" ] && [ "$(date +%s)" -le $((fst_deadline - 1 - fst_grace / 5)) ]; do
        sleep 0.1 || sleep 1
        fst_left=$(fst_tree "$fst_left")
        fst_heard=$(printf '%s\n' $fst_left $fst_heard | sort | uniq -d)
    done
}

fst_watch() {
    read -r fst_line
    trap '' TERM
    [ -n "$fst_line" ] || [ -z "$fst_direct" ] || fst_drain
    fst_watcher=$(exec sh -c 'echo $PPID')
    fst_left=$(fst_tree)
    fst_deadline=$(($(date +%s) + fst_grace))
    [ "$fst_line" != INT ] || fst_interrupt
    kill -TERM $fst_left
    while [ -n "$fst_left" ] && [ "$(date +%s)" -le "$fst_deadline" ]; do
        sleep 0.1 || sleep 1
        fst_left=$(fst_tree "$fst_left")
    done
    # Several rounds, since a process may fork between the listing and the signal.
    for fst_line in 1 2 3 4 5; do
        [ -n "$fst_left" ] || break
        kill -KILL $fst_left
        fst_left=$(fst_tree "$fst_left")
    done
}

# A background child may print long after the session has ended, and would die of SIGPIPE if nobody read that.
# On Linux this shell can open the other end of its own output, and start readers only if they are needed.
fst_drain() {
    trap '' TERM HUP
    cat <&6 3<&- 4<&- 7<&- 9<&- &
    cat <&7 3<&- 4<&- 6<&- 9<&- &
}

# Elsewhere all output goes through tee, which goes on with its other file when its output has gone, and ends with
# the last process that writes to it.
fst_relay() {
    trap '' PIPE TERM HUP
    exec tee /dev/null <"$1" 2>/dev/null
}

fst_hold_output() {
    [ -p /proc/self/fd/1 ] && [ -p /proc/self/fd/2 ] && command exec 6</proc/self/fd/1 7</proc/self/fd/2
}

[ -z "$fst_direct" ] || fst_hold_output || { exec 6<&- 7<&-; fst_direct=; }
fst_relays= fst_file=${TMPDIR:-/tmp}/fst-$fst_token
if [ -z "$fst_direct" ] && command -v tee >/dev/null && mkfifo -m 600 "$fst_file.1" "$fst_file.2" 2>/dev/null; then
    fst_relay "$fst_file.1" &
    fst_relays=$!
    fst_relay "$fst_file.2" >&2 &
    fst_relays="$fst_relays $!"
    exec >"$fst_file.1" 2>"$fst_file.2"
    rm -f "$fst_file.1" "$fst_file.2"
fi

if [ "$fst_stdin" -gt 0 ]; then
    fst_file=$(mktemp) || exit
    exec 4<"$fst_file" 5>"$fst_file" 3<"$fst_file" 8<"$fst_file"
    rm -f "$fst_file"
    # The command must not start on half of its input.
    head -c "$fst_stdin" >&5 && [ $(wc -c <&3) -eq "$fst_stdin" ] || exit
    if [ "$fst_values" -eq "$fst_stdin" ]; then
        exec 9<&4 4</dev/null
    elif [ "$fst_values" -gt 0 ]; then
        # Each part gets a file of its own, since opening /dev/stdin starts again at a file's first byte.
        fst_file=$(mktemp) || exit
        exec 9<"$fst_file" 5>"$fst_file"
        rm -f "$fst_file"
        head -c "$fst_values" <&4 >&5 && fst_file=$(mktemp) || exit
        exec 4<"$fst_file" 5>"$fst_file"
        rm -f "$fst_file"
        tail -c "+$((fst_values + 1))" <&8 >&5 || exit
    fi
    exec 3<&- 8<&-
else
    exec 4</dev/null
fi

# The marks set the command's output apart from a login script's, and from a background child's.
printf '\036%s<' "$fst_token"
printf '\036%s<' "$fst_token" >&2
exec 3<&0 5>&2 2>/dev/null
fst_watch <&3 >/dev/null 5>&- &
fst_watcher=$!
# The command may signal its own group.
trap : TERM INT HUP
(exec <&4 2>&5 3<&- 4<&- 5>&- 6<&- 7<&-; export FISHTOOLS_SSH_CALL="$fst_token"; fst_command)
fst_status=$?
# A watcher that is at work ignores this, and is waited for.
kill -TERM "$fst_watcher"
wait "$fst_watcher"
printf '\036%s>%03d' "$fst_token" "$fst_status"
printf '\036%s>' "$fst_token" >&5
if [ -n "$fst_direct" ]; then
    # fst sends the line DONE if it sees the output end, which shows that no background child holds it.
    exec >/dev/null 5>&-
    while read -r fst_line <&3; do
        [ "$fst_line" != DONE ] || exit "$fst_status"
    done
    fst_drain
fi
exit "$fst_status"
