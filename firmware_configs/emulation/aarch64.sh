#!/bin/sh
# Checks that `earwitness listen` gives the examples the same verdicts on an emulated Cortex-A72, the
# Raspberry Pi 4's core, as on this machine. Needs a Debian host, but not root. The first run fills FOLDER
# with QEMU, Debian's arm64 Python and the aarch64 wheels.
# Usage: aarch64.sh PYTHON FOLDER
set -eu

python=$1
repository=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$2"
folder=$(cd "$2" && pwd)
root=$folder/root

# Unpack ARCHITECTURE's packages into TARGET. apt gets its own lists and database, and leaves the host's alone.
unpack() {
    architecture=$1 target=$2 state=$folder/apt-$1
    shift 2
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$target"
    touch "$state/status"
    for action in update "install --download-only --no-install-recommends --yes $*"; do
        # shellcheck disable=SC2086
        apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
            -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
            -o APT::Sandbox::User="$(id -un)" $action
    done
    for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$target"; done
    rm -r "$state"
}

if ! cmp -s "$repository/setup.cfg" "$folder/installed"; then
    [ -d "$folder/qemu" ] || unpack "$(dpkg --print-architecture)" "$folder/qemu" qemu-user-static
    [ -x "$root/usr/bin/python3" ] || unpack arm64 "$root" python3 libstdc++6
    [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
    version=$(readlink "$root/usr/bin/python3" | sed 's/^python//')
    "$python" -c 'import configparser, sys
settings = configparser.ConfigParser()
settings.read(sys.argv[1])
print(settings["options"]["install_requires"])' "$repository/setup.cfg" >"$folder/requirements.txt"
    # shellcheck disable=SC2046
    "$python" -m pip install --quiet --upgrade --target "$folder/packages" --only-binary :all: \
        --python-version "$version" --platform manylinux2014_aarch64 \
        $(seq -f '--platform manylinux_2_%g_aarch64' 17 36) --requirement "$folder/requirements.txt"
    # LiteRT crashes unless this describes ARM cores.
    mkdir -p "$root/proc"
    for core in $(seq 0 $(($(getconf _NPROCESSORS_CONF) - 1))); do
        printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$core"
        printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
    done >"$root/proc/cpuinfo"
    cp "$repository/setup.cfg" "$folder/installed"
fi

emulated() {
    PYTHONHOME=$root/usr PYTHONPATH=$repository/edge:$folder/packages \
        "$folder/qemu/usr/bin/qemu-aarch64-static" -cpu cortex-a72 -L "$root" "$root/usr/bin/python3" "$@"
}

# Prepared files suit any processor, so the emulated one uses these.
"$python" -m earwitness setup
"$python" "$repository/firmware_configs/emulation/verdicts.py" >"$folder/host.txt"
emulated "$repository/firmware_configs/emulation/verdicts.py" >"$folder/aarch64.txt"
cat "$folder/aarch64.txt"
diff "$folder/host.txt" "$folder/aarch64.txt"
echo "The verdicts on $(emulated -c 'import os; print(os.uname().machine)') are the same as on $(uname -m)."
