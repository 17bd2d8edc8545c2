#!/bin/sh
# toolchains.sh NAME...: builds and runs a small program with each, in a sandbox. Every tool is named
# by its path, so that this works beside a base's own.
set -eu
bin=/openhands/bin

# What was linked must work, and load nothing of the base's.
verify() {
    [ "$("$1")" = 42 ]
    $bin/readelf --program-headers "$1" | grep -q 'interpreter: /openhands/'
    $bin/ldd "$1" >libraries
    grep -q 'libc.so.6 => /openhands/' libraries
    if grep -v -e vdso -e /openhands/ libraries; then exit 1; fi
}

write_sources() {
    printf '%s\n' '#include <libxml/parser.h>' '#include <math.h>' '#include <stdio.h>' \
        'int main(int count, char **words) {' \
        '    xmlDoc *it = xmlReadDoc(BAD_CAST "<a>42</a>", 0, 0, 0);' \
        '    return !words || puts((char *)xmlNodeGetContent(xmlDocGetRootElement(it))) < cos(count);' '}' >a.c
    printf '%s\n' '#include <iostream>' '#include <thread>' \
        'int main() { std::thread([] { try { throw 42; } catch (int n) { std::cout << n; } }).join(); }' >a.cc
}

with_compiler() {
    # shellcheck disable=SC2046  # They are flags.
    "$bin/$1" -Werror -MD a.c $($bin/pkg-config --cflags --libs libxml-2.0) -lm -o a
    verify ./a
    if tr ' ' '\n' <a.d | grep '^/' | grep -v '^/openhands/'; then exit 1; fi

    # As a Makefile that was written for Debian has it, in two steps and through a library.
    "$bin/$1" -Werror -c -fPIC -Dmain=real -I/usr/include/libxml2 a.c
    "$bin/$1" -Werror -fsyntax-only -I /usr/include -isystem /usr/include/libxml2 a.c
    "$bin/$1" -Werror -shared a.o -L /usr/lib -L/lib -lxml2 -lm -o liba.so
    echo 'int real(int, char **); int main(int c, char **v) { return real(c, v); }' >b.c
    "$bin/$1" -Werror b.c -L. -la -Wl,-rpath,"$PWD" -o b
    [ "$(./b)" = 42 ]

    "$bin/$2" -Werror -O2 -pthread a.cc -o c
    verify ./c
    "$bin/$2" -Werror -static -pthread a.cc -o d
    [ "$(./d)" = 42 ]
    "$bin/$1" -v 2>/dev/null
}

with_gcc() {
    with_compiler gcc g++
    $bin/g++ -flto -O2 a.cc -o e
    verify ./e
    $bin/c99 -I/usr/include/libxml2 a.c -lxml2 -lm -o f
    verify ./f
}

with_clang() { with_compiler clang clang++; }

with_rustc() {
    echo 'fn main() { println!("{}", 6 * 7) }' >a.rs
    $bin/rustc a.rs
    verify ./a
}

with_go() {
    printf '%s\n' 'package main' '// #cgo LDFLAGS: -lz' '// #include <zlib.h>' 'import "C"' 'import "fmt"' \
        'func main() { fmt.Println(C.compressBound(29)) }' >a.go
    GOCACHE=$PWD/cache $bin/go build -o a a.go
    verify ./a
}

with_cmake() {
    printf '%s\n' 'cmake_minimum_required(VERSION 3.16)' 'project(a C CXX)' 'find_package(LibXml2 REQUIRED)' \
        'find_package(ZLIB REQUIRED)' 'add_executable(a a.c)' 'add_executable(b a.cc)' \
        'target_link_libraries(a LibXml2::LibXml2 ZLIB::ZLIB m)' 'target_link_libraries(b LibXml2::LibXml2)' >CMakeLists.txt
    $bin/cmake -B out
    $bin/cmake --build out
    verify out/a
    verify out/b
    if grep -E '^(ZLIB|LIBXML2)_(INCLUDE|LIBRARY).*=/' out/CMakeCache.txt | grep -v =/openhands/; then exit 1; fi
}

with_meson() {
    printf '%s\n' "project('a', 'c')" "m = meson.get_compiler('c').find_library('m')" \
        "executable('a', 'a.c', dependencies: [dependency('libxml-2.0'), m])" >meson.build
    $bin/meson setup out
    $bin/meson compile -C out
    verify out/a
}

with_autotools() {
    printf '%s\n' 'AC_INIT([a], [1])' 'AM_INIT_AUTOMAKE([foreign])' AC_PROG_CC LT_INIT 'AC_CHECK_LIB([m], [cos])' \
        'PKG_CHECK_MODULES([XML], [libxml-2.0])' 'AC_CONFIG_FILES([Makefile])' AC_OUTPUT >configure.ac
    # shellcheck disable=SC2016  # They are make's.
    printf '%s\n' 'bin_PROGRAMS = a' 'a_CFLAGS = $(XML_CFLAGS)' 'a_LDADD = $(XML_LIBS)' >Makefile.am
    $bin/autoreconf --install
    ./configure
    $bin/make
    verify ./a
}

with_python() {
    mkdir -p six_sevens
    printf '%s\n' '#include <Python.h>' '#include <zlib.h>' \
        'static PyObject *get(PyObject *a, PyObject *b) { return PyLong_FromLong(compressBound(29)); }' \
        'static PyMethodDef all[] = {{"get", get, METH_NOARGS}, {0}};' \
        'static PyModuleDef it = {PyModuleDef_HEAD_INIT, "answer", 0, -1, all};' \
        'PyMODINIT_FUNC PyInit_answer(void) { return PyModule_Create(&it); }' >six_sevens/answer.c
    printf '%s\n' 'from setuptools import Extension, setup' \
        'setup(name="answer", version="1", ext_modules=[Extension("answer", ["answer.c"], libraries=["z"])])' >six_sevens/setup.py
    tar -czf answer-1.tar.gz six_sevens

    # There is no network, so setuptools is the toolbox's.
    $bin/python3 -m venv --system-site-packages venv
    venv/bin/pip install --no-index --no-build-isolation answer-1.tar.gz
    [ "$(venv/bin/python -c 'import answer; print(answer.get())')" = 42 ]
}

for name; do
    cd "$(mktemp -d)"
    write_sources
    "with_$name" >&2
    echo "$name"
done
