# What the other scripts share. Source it from the top of the project.

venv=${REWRITE_VENV:-$PWD/build/venv}
PATH=$venv/bin:$PATH
export PATH

# Installs those of the Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "note: there is no apt-get here, so install what matches these Debian packages yourself: $*" >&2
    return
  fi
  missing=
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  echo "Installing$missing"
  as_root apt-get update -qq
  # shellcheck disable=SC2086
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
}

# Usage: install_build_packages [MORE]...
install_build_packages() {
  install_packages ca-certificates cmake g++ ninja-build pkg-config python3-dev python3-venv \
    doctest-dev flatbuffers-compiler libboost-graph-dev libboost-program-options-dev \
    libdeflate-dev libflatbuffers-dev libfmt-dev libprotozero-dev librange-v3-dev libsimdjson-dev zlib1g-dev "$@"
}

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# Usage: install_requirements FILE [PIP OPTION]...
# Installs into the project's Python environment, unless this version of the file is already there.
install_requirements() {
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
  installed=$venv/installed-$(echo "$1" | tr / -)
  cmp -s "$1" "$installed" && return
  echo "Installing $1 into $venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$@"
  cp "$1" "$installed"
}

build_target() {
  cmake --build build --parallel "$(nproc)" --target "$@"
}
