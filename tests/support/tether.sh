#!/usr/bin/env bash
# Runs a command for as long as standard input stays open, which is as long as the test process lives,
# however that ends. Each line of input is the name of a signal for the command.
set -m
"$@" </dev/null &
command=$!
# From here on bash would add its own notices, such as "Killed" for the watcher, to the command's output.
exec 2>/dev/null
{
  while read -r signal; do kill -s "$signal" "$command"; done
  kill -s KILL -- "-$command"
} &
watcher=$!
set +m
wait "$command"
status=$?
kill -s KILL -- "-$command" "$watcher"
exit "$status"
