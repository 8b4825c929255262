# shellcheck shell=bash
# Sourced by the test and benchmark commands. Installs the JDKs and tools that are missing, and enters the project.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
cache=${XDG_CACHE_HOME:-$HOME/.cache}/jtally

require() {
    command -v "$1" >/dev/null || {
        echo "$1 is not on the PATH: $2" >&2
        exit 1
    }
}

# provide FOLDER PROGRAM PACKAGE...
provide() {
    local folder=$cache/$1
    [[ -x $folder/bin/$2 ]] && return
    shift 2
    require micromamba "it is needed to install $* (see https://mamba.readthedocs.io)"
    echo "Installing $* into $folder"
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
}

require cargo "install Rust (see https://rustup.rs)"
require cc "install a C compiler, such as gcc"
for version in 8 11 17 21 25; do
    provide "jdk$version" java "openjdk=$version"
done
provide tools gradle gradle=9 shellcheck=0.11
# For `go tool pprof`, which later versions compile at its first use.
provide go go go-nocgo=1.24
command -v npm >/dev/null || provide node npm nodejs=20
command -v tmux >/dev/null || provide tmux tmux tmux

export JAVA_HOME=$cache/jdk25/lib/jvm
export PATH=$JAVA_HOME/bin:$cache/go/bin:$PATH:$cache/tools/bin:$cache/node/bin:$cache/tmux/bin

gradle() {
    # conda's JDK brings certificates of its own, and would not trust a proxy that the system trusts.
    local certificates=/etc/ssl/certs/java/cacerts
    [[ ! -f $certificates ]] || set -- "-Djavax.net.ssl.trustStore=$certificates" "$@"
    # A shell ignores SIGINT in a background job, and the JVMs under test would inherit that.
    env --default-signal "$cache/tools/bin/gradle" --no-daemon --console=plain "$@"
}
