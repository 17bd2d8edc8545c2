#!/usr/bin/env bash
# Packing a directory of about 600 MB, the toolbox's own prefix, against umoci, buildah and crane.
# shellcheck source=benches/lib.sh
source "$(dirname "$0")/lib.sh"

# Alone, the toolbox has 435 MB.
build_kept "$PROJECT/recipes/toolbox.toml" --set 'apt.packages=["gdb", "nodejs", "ruby"]' -o oci:toolbox
"$OHPACK" extract --quiet oci:toolbox root >/dev/null
mv root/openhands prefix
rm -r root toolbox prefix/.ohpack
mkdir prompts
echo 'Be brief.' >prompts/system.md
cat >ohpack.toml <<'TOML'
schema = 1
files = [{ from = "prefix", to = "/openhands/prefix" }, { from = "prompts", to = "/openhands/prompts" }]
TOML

# layer_bytes LAYOUT: the compressed size of its one image.
layer_bytes() {
    skopeo inspect --raw "oci:$1" | jq '[.layers[].size] | add'
}

# rewritten: builds, and names the layers that had to be written.
rewritten() {
    "$OHPACK" build --quiet --json -o oci:ours | jq -r '[.layers[] | select(.cached | not) | .name] | join(" ")'
}

# edit FILE: changes its first byte, and neither its size nor its modification time.
edit() {
    touch -r "$1" time
    printf '~' | dd of="$1" conv=notrunc status=none
    touch -r time "$1"
}

forget="rm -rf ours '$OHPACK_CACHE_DIR'"
build="'$OHPACK' build --quiet -o oci:ours"
cold=$(seconds 5 "$forget" "$build")
warm=$(seconds 9 true "$build")
rm -rf ours "$OHPACK_CACHE_DIR"
memory=$(peak_mb "$OHPACK" build --quiet -o oci:ours)

# Before umoci, which moves the change times of what it reads.
edit prompts/system.md
[[ $(rewritten) == files-2 ]] || { echo "editing a prompt did not rewrite just its layer" >&2 && exit 1; }
edit prefix/lib/python3.*/os.py
[[ $(rewritten) == files ]] || { echo "an edit that kept size and time went unnoticed" >&2 && exit 1; }

umoci=$(seconds 3 'rm -rf umoci; umoci init --layout umoci; umoci new --image umoci:it' \
    'umoci insert --rootless --image umoci:it prefix /openhands/prefix')
size=$(ratio "$(layer_bytes ours)" "$(layer_bytes umoci)")

store="buildah --root '$WORK/storage' --runroot '$WORK/run' --storage-driver vfs"
buildah=$(seconds 1 "$store from --name it scratch" \
    "$store copy it prefix /openhands/prefix && $store commit --disable-compression=false --rm it oci:buildah")
tar -cf prefix.tar prefix
floor=$("$PROJECT/target/release/examples/floor" prefix.tar)
crane=$(seconds 1 true 'crane append --new_layer prefix.tar --new_tag bench --output crane.tar')

figure "pack: the directory, of $(find prefix -type f | wc -l) files" "$(ratio "$(du -sb prefix | cut -f 1)" 1e6)" MB
figure "pack: ohpack build, empty cache" "$cold" s
figure "pack: only compressing and hashing, from memory" "$floor" s
figure "pack: umoci insert" "$umoci" s
figure "pack: buildah copy and commit" "$buildah" s
figure "pack: crane append, the tar ready" "$crane" s
figure "pack: ohpack build, nothing changed" "$warm" s
target "pack: times as fast as umoci" "$(ratio "$umoci" "$cold")" '>=' 2.5
target "pack: time over that of only compressing and hashing" "$(ratio "$cold" "$floor")" '<=' 1.3
target "pack: size of the layers over umoci's" "$size" '<=' 1.03
target "pack: peak memory in MB" "$memory" '<=' 200
target "pack: time with nothing changed over time with an empty cache" "$(ratio "$warm" "$cold")" '<=' 0.1
