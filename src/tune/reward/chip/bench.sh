# Runs one benchmark on the machine that has the chip, and prints its info.json files.
#   sh -c THIS NAME SECONDS BYTES [NEURON_SETTING=VALUE...] COMMAND...
# file.neff is BYTES long and on standard input; with no BYTES it is in the current folder.
# Exit status 255, like that of ssh, blames the machine and not the NEFF.
seconds=$1 bytes=$2
shift 2
while [ "${1#NEURON_*=}" != "$1" ]; do
    export "$1"
    shift
done
give_up() {
    echo "$1" >&2
    exit 255
}

PATH=$PATH:/opt/aws/neuron/bin
command -v "$1" >/dev/null || give_up "$1 is not installed"
trap "exit 255" HUP INT PIPE TERM
if [ -n "$bytes" ]; then
    folder=$(mktemp -d) || exit 255
    trap 'rm -rf "$folder"' EXIT
    cd "$folder" && cat >file.neff && [ "$(wc -c <file.neff)" -eq "$bytes" ] ||
        give_up "file.neff did not arrive whole"
    group=
else
    trap "rm -rf bench-output" EXIT
    rm -rf bench-output
    group=--foreground # the tuner ends the process group itself
fi

# A benchmark whose connection broke may still be running, and so may another tuner's.
exec 9<"${TMPDIR:-/tmp}"
flock -w "$seconds" 9 || give_up "another benchmark holds the machine"
timeout $group -k 5 "$seconds" "$@" --output-directory=bench-output file.neff </dev/null >&2
case $? in
0) ;;
124 | 137) echo "error: no result after $seconds s" >&2 && exit 1 ;;
*) exit 1 ;;
esac
echo "trntune-results"
find bench-output -name info.json -exec cat {} +
