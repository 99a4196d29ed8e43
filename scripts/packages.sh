# shellcheck shell=bash disable=SC2034
# The Debian 12 packages that the scripts need, and a way to install them. Sourced, not run.

BUILD_PACKAGES=(
    build-essential cmake grpc-proto libarchive-dev libbz2-dev libcsv-dev libexpat1-dev libgrpc-dev
    libhiredis-dev libicu-dev libinih-dev libjansson-dev liblzma-dev libmicrohttpd-dev
    libpcre2-dev libprotobuf-c-dev libprotobuf-dev libssl-dev libxxhash-dev libzstd-dev
    protobuf-c-compiler protobuf-compiler zlib1g-dev
)
TEST_PACKAGES=(
    libcriterion-dev openssl python3-grpcio python3-protobuf python3-pytest python3-pytest-xdist
    redis-server wget zstd
)
# Without these, the tests of the status page and of the alert rules are skipped.
MONITORING_TEST_PACKAGES=(chromium chromium-driver libfaketime prometheus python3-selenium)
CHAOS_PACKAGES=(libfaketime)
PYTHON_CLIENT_TEST_PACKAGES=(git python3-pip python3-scrapy python3-setuptools python3-wheel)
JAVA_PACKAGES=(openjdk-17-jdk-headless maven)
# clang-tidy reads every benchmark, even the one that is built only where RocksDB is.
LINT_PACKAGES=(clang-format clang-tidy git librocksdb-dev mypy shellcheck)
BENCH_PACKAGES=(libbloom-dev libcurl4-openssl-dev python3-grpcio time)
CROSS_PACKAGES=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
FUZZ_PACKAGES=(bzip2 clang libclang-rt-dev xz-utils zip zstd)
DEB_PACKAGES=(file)
SCRATCH_ROOT_PACKAGES=(buildah git iproute2 mmdebstrap)

# End-to-end tests spend most of their time waiting, so more of them run at once than there are cores.
IN_PARALLEL=(--numprocesses "$(($(nproc) < 5 ? 2 * $(nproc) : 10))" --dist loadfile)

# Installs those of the named packages that are missing, and says so.
install_packages() {
    if ! command -v dpkg-query > /dev/null; then
        echo "This is not Debian, so these packages are assumed to be installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) != installed ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} == 0)); then
        return
    fi
    echo "Installing missing packages: ${missing[*]}" >&2
    if ((EUID != 0)); then
        if ! command -v sudo > /dev/null; then
            echo "That needs root, and there is no sudo. As root, run:" >&2
            echo "  apt-get update && apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}
