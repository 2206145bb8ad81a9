"""Builds static libraries and tools for riscv32 from Debian's sources, as Debian has no such port.
Each step is cached, and installs into a tree that the later ones build against."""

import os
import shutil

from cache import cached, call, progress
from debian_archive import open_archive

MACHINE = "-march=rv32imafdc -mabi=ilp32d"
HOST = "--host=riscv32-linux-gnu --build=$(cc -dumpmachine) --prefix=/usr"
LIBRARY = f"./configure {HOST} --disable-shared --enable-static --disable-nls"
INSTALL = "make install DESTDIR=$OUT"

# The compiler for Linux has only a 64-bit libgcc, so the one for bare boards lends its own. The
# kernel's headers serve both widths.
COMPILER = f"""
    mkdir -p $OUT/usr/lib $OUT/usr/include
    bare=$(dirname $(riscv64-unknown-elf-gcc {MACHINE} -print-libgcc-file-name))
    cp $bare/libgcc.a $bare/crtbegin.o $bare/crtend.o $OUT/usr/lib
    cp $bare/crtbegin.o $OUT/usr/lib/crtbeginT.o
    ar rc $OUT/usr/lib/libgcc_eh.a
    cp -RL usr/riscv64-linux-gnu/include $OUT/usr
    install -D /dev/null $OUT/usr/include/gnu/stubs.h"""

# By source package, in the order of their needs.
RECIPES = {
    "glibc": f"""
        mkdir build; cd build
        ../configure {HOST} --with-headers=$ROOT/usr/include --enable-kernel=5.10 \
--disable-shared \\
            --disable-werror --disable-default-pie --disable-crypt --disable-nscd CXX=false
        # Its makefiles have rules for these headers only in a shared build.
        for header in libc-modules abi-versions first-versions dl-tunable-list gnu/lib-names \\
                ldbl-compat-choose gnu/lib-names-ilp32d; do
            make -r -C .. objdir=$PWD build-shared=yes $PWD/$header.h; done
        make lib; make math/others; make install-headers DESTDIR=$OUT
        touch $OUT/usr/include/gnu/stubs-ilp32d.h
        mkdir -p $OUT/usr/lib; cp libc.a math/libm.a csu/crt[1in].o $OUT/usr/lib
        for empty in pthread dl rt util resolv; do ar rc $OUT/usr/lib/lib$empty.a; done""",
    "zlib": f"./configure --static --prefix=/usr; make libz.a; {INSTALL}",
    "xz-utils": f"{LIBRARY} --disable-encoders --disable-threads; make -C src/liblzma; "
                f"{INSTALL} -C src/liblzma",
    "elfutils": f"""
        ./configure {HOST} --disable-nls --disable-debuginfod --disable-libdebuginfod \\
            --disable-demangler --without-bzlib --without-zstd --disable-symbol-versioning \\
            ac_cv_tls=yes
        make -C lib; make -C libelf libelf.a; make -C libcpu libcpu.a
        make -C libebl libebl.a; make -C backends libebl_backends.a
        make -C libdwelf libdwelf.a; make -C libdwfl libdwfl.a
        make -C libdw known-dwarf.h libdw.a
        for part in libelf libdw libdwelf libdwfl .; do
            make -C $part install-data-am DESTDIR=$OUT; done
        mkdir -p $OUT/usr/lib; cp libelf/libelf.a libdw/libdw.a $OUT/usr/lib""",
    "libbpf": f"{INSTALL} -C src BUILD_STATIC_ONLY=y NO_PKG_CONFIG=1 LIBSUBDIR=lib",
    "libiberty": f"cd libiberty; ./configure {HOST} --enable-install-libiberty; make; "
                 f"{INSTALL} MULTIOSDIR=.",
    "libevent": f"autoreconf -i; {LIBRARY} --disable-openssl --disable-samples "
                f"--disable-libevent-regress; {INSTALL}",
    "jansson": f"autoreconf -i; {LIBRARY}; {INSTALL}",
    "libunistring": f"{LIBRARY}; make -C lib; {INSTALL} -C lib",
    "ncurses": f"""
        ./configure {HOST} --enable-widec --with-termlib=tinfo --without-debug --without-progs \\
            --without-cxx --without-ada --without-tests --without-manpages --enable-overwrite \\
            --with-terminfo-dirs=/etc/terminfo:/lib/terminfo:/usr/share/terminfo --with-build-cc=cc
        make -C include; make -C ncurses libs; {INSTALL} -C include; {INSTALL} -C ncurses""",
    "dash": f"autoreconf -i; ./configure {HOST} CC_FOR_BUILD=cc; make; "
            "install -D src/dash $OUT/bin/dash",
    "busybox": """
        make defconfig
        sed -i -E '/^CONFIG_(HWCLOCK|TC|NSLOOKUP|INETD|SHA.*_HWACCEL)=/d' .config
        sed -i -E 's/^# (CONFIG_USE_BB_CRYPT.*) is not set/\\1=y/' .config
        yes n | make oldconfig
        make CC="$CC" STRIP=riscv64-linux-gnu-strip LD="$CC -nostdlib"
        install -D busybox $OUT/bin/busybox""",
    "libcap-ng": f"touch NEWS; autoreconf -i; {LIBRARY} --without-python --without-python3; "
                 f"{INSTALL} -C src",
    "util-linux": f"""
        {LIBRARY} --without-python --without-systemd --without-udev
        tools='chrt nsenter prlimit setpriv taskset unshare'
        make AM_LDFLAGS=-all-static $tools; install -D -t $OUT/usr/bin $tools""",
}


def compiler_flags(root):
    return (f"{MACHINE} --sysroot={root} -nostdinc -isystem {root}/usr/include -isystem "
            f"{call('riscv64-linux-gnu-gcc', '-print-file-name=include').strip()} "
            f"-B{root}/usr/lib -L{root}/usr/lib -fno-pie -no-pie -static")


def step(name, script, root, source_from):
    """A cached folder of what the script installs."""
    def fill(folder):
        progress(f"building {name} for riscv32")
        source = folder / "source"
        source_from(source)
        env = {"PATH": os.environ["PATH"], "ROOT": root, "OUT": folder, "CFLAGS": "-O2",
               "CC": f"riscv64-linux-gnu-gcc {compiler_flags(root)}",
               "MAKEFLAGS": f"-s -j{len(os.sched_getaffinity(0))}", "PKG_CONFIG_LIBDIR": root,
               **{tool.upper(): f"riscv64-linux-gnu-{tool}"
                  for tool in ("ar", "ranlib", "nm", "objcopy", "objdump", "readelf", "strip")}}
        call("sh", "-ec", script, cwd=source, env=env)
        shutil.rmtree(source)

    return cached(f"riscv32-{name}", (MACHINE, script), fill)


def tree(data_from):
    """`data_from` is another architecture's tree, which lends its terminal types and locale."""
    def fill(root):
        def add(folder):
            shutil.copytree(folder, root, symlinks=True, dirs_exist_ok=True)

        with open_archive("bookworm", "amd64", with_source=True) as archive:
            add(step("compiler", COMPILER, root,
                     lambda source: archive.unpack_newest("linux-libc-dev-riscv64-cross", source)))
            for name, script in RECIPES.items():
                add(step(name, script, root,
                         lambda source: archive.unpack_patched_source(name, source)))
        for data in "lib/terminfo", "usr/lib/locale":
            shutil.copytree(data_from() / data, root / data)

    return cached("sysroot-riscv32", (COMPILER, RECIPES), fill)
