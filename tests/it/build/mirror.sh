# shellcheck shell=bash
# Functions that keep a small signed apt repository in ./mirror, with its key in ./keyring.gpg.

# package NAME VERSION [FIELD...]: makes a package of the files in ./root, and removes them.
package() {
    local pool=mirror/pool/${SUITE:-trixie}
    mkdir -p root/DEBIAN "$pool"
    chmod 755 root/DEBIAN
    printf '%s\n' "Package: $1" "Version: $2" "Architecture: ${PACKAGE_ARCH:-all}" 'Maintainer: ohpack' 'Description: a test' "${@:3}" \
        >root/DEBIAN/control
    dpkg-deb -Z"${CODEC:-none}" --root-owner-group --build root "$pool/$1_${2#*:}_all.deb" >/dev/null
    rm -r root
}

# put PATH TEXT: a file for the next package.
put() {
    mkdir -p "root${1%/*}"
    echo "$2" >"root$1"
}

# greeting VERSION: a package whose one file holds its version.
greeting() {
    put /usr/share/greeting/version "$1"
    package greeting "$1"
}

# What recipes/tools/runtime.toml and native-libraries.toml ask for, made of this machine's own files.
runtime() {
    local name
    # shellcheck disable=SC2046  # These paths have no spaces.
    mkdir root && cp -L --parents -t root $(ldd /bin/true | grep -o '/[^ ]*')
    cp -L "$(cc -print-file-name=libgcc_s.so.1)" "$(dirname root/lib/*/libc.so.6)"
    package libc6 1
    mkdir root && cp -r --parents /usr/lib/locale/C.* root
    package libc-bin 1
    install -D /bin/busybox root/usr/bin/busybox
    package busybox-static 1
    put /usr/share/ca-certificates/mozilla/test.crt 'a certificate'
    package ca-certificates 1
    for name in bash perl-base coreutils diffutils findutils grep sed ncurses-bin libgcc-s1 ncurses-base netbase tzdata; do package "$name" 1; done
    for name in libatomic1 libexpat1 libstdc++6 zlib1g; do package "$name" 1; done
}

# Indexes and signs each directory of the pool as the suite of that name.
publish() (
    export GNUPGHOME=$PWD/gnupg
    trap 'gpgconf --kill gpg-agent' EXIT
    if [[ ! -e keyring.gpg ]]; then
        mkdir -m 700 gnupg
        gpg --quiet --batch --passphrase '' --quick-generate-key 'test mirror' ed25519 sign never
        gpg --export >keyring.gpg
    fi

    cd mirror || exit
    for pool in pool/*; do
        suite=dists/${pool#pool/}
        mkdir -p "$suite"/main/binary-{amd64,arm64}
        dpkg-scanpackages --multiversion "$pool" 2>/dev/null | tee "$suite"/main/binary-{amd64,arm64}/Packages >/dev/null
        release "$suite" | gpg --batch --yes --clearsign --digest-algo SHA256 --output "$suite/InRelease"
    done
)

# A suite's file `fields` holds more lines for its Release.
release() (
    cd "$1" || exit
    [[ ! -e fields ]] || cat fields
    printf '%s\n' "Suite: ${1#*/}" "Date: $(date -Ru)" 'Architectures: amd64 arm64' 'Components: main' 'SHA256:'
    for index in main/*/Packages; do
        echo " $(sha256sum "$index" | cut -c 1-64) $(stat -c %s "$index") $index"
    done
)
