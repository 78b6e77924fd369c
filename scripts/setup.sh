# Sourced by the other scripts: defines `uv`, `install_project` and `need_debian`, and moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
unpacked="$PWD/.tools/debian"

# Into .venv. Arguments go to `uv sync`, which compiles all but the project's own source.
install_project() {
    uv sync --quiet --locked --inexact --compile-bytecode "$@"
    .venv/bin/python -m compileall -q src
}

# Root installs the Debian packages that are missing. Anyone else gets them unpacked, for `use_unpacked`.
need_debian() {
    dpkg -s "$@" >/dev/null 2>&1 && return 0
    local get=unpack_debian
    [ "$(id -u)" != 0 ] || get=install_debian
    "$get" "$@" >/dev/null 2>&1 || echo "Could not get these with apt, and going on without them: $*" >&2
}

install_debian() {
    apt-get update -qq && apt-get install -y -qq --no-install-recommends "$@"
}

unpack_debian() {
    local apt="$unpacked/apt"
    local own=(-qq -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt" -o Debug::NoLocking=1)
    grep -qxF "$*" "$apt/done" && return 0
    mkdir -p "$apt"/{lists,archives}/partial &&
        apt-get "${own[@]}" update &&
        apt-get "${own[@]}" install -y --download-only --no-install-recommends "$@" &&
        find "$apt/archives" -name '*.deb' -print0 | xargs -0 -I{} dpkg -x {} "$unpacked" &&
        echo "$*" >>"$apt/done"
}

use_unpacked() {
    [ -d "$unpacked/usr" ] || return 0
    local libraries=("$unpacked"{,/usr}/lib/*-linux-gnu{,/pulseaudio})
    export PATH="$PATH:$unpacked/usr/bin"
    export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$(IFS=:; echo "${libraries[*]}")"
    export XDG_DATA_DIRS="${XDG_DATA_DIRS:-/usr/local/share:/usr/share}:$unpacked/usr/share"
    point BROADSHEET_FONTS "$unpacked"/usr/share/fonts
    point CHROMIUM "$unpacked"/usr/lib/chromium/chromium
    point FONTCONFIG_PATH "$unpacked"/etc/fonts
    point TESSDATA_PREFIX "$unpacked"/usr/share/tesseract-ocr/*/tessdata
}

point() {
    [ ! -e "$2" ] || export "$1=$2"
}

# Any Python can install uv, which then finds or downloads the version in .python-version.
install_uv() (
    local tools="$PWD/.tools"
    cd /  # inside the project, pyenv would refuse to run python3 until 3.14 is installed
    if python3 -m ensurepip --version >/dev/null 2>&1; then
        python3 -m venv "$tools"
        "$tools/bin/pip" install --quiet uv
    else
        # Debian's Python comes without pip.
        need_debian python3-pip-whl
        local pip=$(ls {,"$unpacked"}/usr/share/python-wheels/pip-*.whl 2>/dev/null | head -1)
        python3 "${pip:?Install uv or pip first.}/pip" install --quiet --target "$tools" uv
    fi
)

if ! uv --version >/dev/null 2>&1; then
    [ -x .tools/bin/uv ] || install_uv
    PATH="$PWD/.tools/bin:$PATH"
fi
