#!/bin/sh
# GREETING ROWS COLUMNS [COMMAND...]: reports its process ID, then becomes the command or a shell.

# The engine can size a terminal only once it exists, which is too late for a quick command.
[ "$2" = 0 ] || stty rows "$2" cols "$3" 2>/dev/null
echo "$1$$"
shift 3

[ $# -gt 0 ] || set -- "$(command -v zsh || command -v bash || echo /bin/sh)"
exec "$@"
