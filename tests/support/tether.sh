#!/usr/bin/env bash
# Runs a command for as long as standard input stays open, which is as long as the test process lives,
# however that ends. Each line of input is the name of a signal for the command.
set -m
"$@" </dev/null &
command=$!
{
  while read -r signal; do kill -s "$signal" "$command"; done
  kill -s KILL -- "-$command"
} 2>/dev/null &
watcher=$!
set +m
wait "$command" 2>/dev/null
status=$?
kill -s KILL -- "-$command" "$watcher" 2>/dev/null
exit "$status"
