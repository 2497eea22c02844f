# make          builds build/execprof-bpf and build/libexecprof.so
# make demo     sets up, then profiles the examples: a script, a model and a pipeline
# make test     sets up, then runs test-unit and test-e2e; docs/contributing.md has the others
# make install  installs them under PREFIX (/usr/local), within DESTDIR; `make uninstall` undoes it
# make static   builds build/static/execprof-bpf, which needs no library
# make stress   sets up, then tries far more than users bring
# make bench    sets up, then measures speed and memory
# make lint     checks format and style; `make format` mends the former
#
# V=1 shows the commands, and WERROR=1 makes warnings errors.
# VENV=DIR uses an existing Python environment that has tests/requirements.txt installed.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" scripts/find-bpftool)
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
VENV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/execprof-bpf/venv

Q = $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $(2))
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
PYTHON = $(VENV)/bin/python
COMMAND = $(BUILD)/execprof-bpf
SONAME = libexecprof.so.0
LIBRARY = $(BUILD)/libexecprof.so
VERSION = $(shell sed -n 's/.*define EXECPROF_VERSION "\(.*\)"/\1/p' user/execprof.h)

WARNINGS = -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow $(if $(WERROR),-Werror)
USER_FLAGS = -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) -I. -Iuser -Ibpf -isystem $(BUILD)
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -Ivmlinux -idirafter /usr/include/x86_64-linux-gnu
PIC = -fPIC -fno-semantic-interposition
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
LIB_LIBS = -lbpf -lelf -lcapstone -ljansson -liberty -lz -lm -pthread
SHARED = -shared -Wl,-soname,$(SONAME),--version-script,user/execprof.map,-z,defs,--gc-sections
LIBS = $(LIB_LIBS) -lncursesw -ltinfo

BPF_SOURCES = $(wildcard bpf/*.bpf.c)
COMMAND_SOURCES = $(wildcard user/cli/*.c tui/*.c)
LIB_SOURCES = $(filter-out $(COMMAND_SOURCES),$(wildcard user/*/*.c user/arch/x86/*.c user/runtimes/*/*.c))
UNIT_SOURCES = $(wildcard tests/unit/test_*.c)
UNIT_TESTS = $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
PRESETS = $(addsuffix .preset,$(sort $(basename $(wildcard presets/*.preset))))
HTML_SCRIPTS = $(sort $(wildcard user/report/html/*.js))
SKELETONS = $(BUILD)/execprof.skel.h $(BUILD)/proc_events.skel.h

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all packages setup install uninstall demo test test-unit test-e2e test-pythons test-sanitized test-classic
.PHONY: test-driver test-runtimes test-browser test-gpu test-fresh static stress bench
.PHONY: lint lint-c lint-rest format layout picture clean

all: $(COMMAND) $(LIBRARY)

# --- Building ---

$(BUILD)/bpf/%.o: bpf/%.c
	$(call say,BPF,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/execprof.skel.h: $(filter-out %/proc_events.bpf.o,$(BPF_SOURCES:%.c=$(BUILD)/%.o))
$(BUILD)/proc_events.skel.h: $(BUILD)/bpf/proc_events.bpf.o
$(SKELETONS): $(BUILD)/%.skel.h:
	$(call say,SKEL,$@)
	$(Q)$(BPFTOOL) gen object $(BUILD)/bpf/$*.o $^
	$(Q)echo '/* NOLINTBEGIN */' > $@
	$(Q)$(BPFTOOL) gen skeleton $(BUILD)/bpf/$*.o name $*_bpf >> $@
	$(Q)echo '/* NOLINTEND */' >> $@

AS_C_STRING = sed 's/["\\?]/\\&/g; s/.*/"&\\n"/'

# Each file of presets/ as its name and a string.
$(BUILD)/built_in_presets.inc: presets $(PRESETS)
	$(call say,EMBED,$@)
	$(Q)mkdir -p $(@D)
	$(Q)for file in $(PRESETS); do echo "{ \"$$(basename $$file .preset)\"," && \
		$(AS_C_STRING) $$file && echo '},' || exit; done > $@

# The HTML page, with its style and scripts in it, as a string.
$(BUILD)/html_template.inc: user/report/html/page.html user/report/html/page.css $(HTML_SCRIPTS)
	$(call say,EMBED,$@)
	$(Q)mkdir -p $(@D)
	$(Q)sed -e '/^<style>$$/r $(word 2,$^)' $(HTML_SCRIPTS:%=-e '/^"use strict";$$/r %') $< | $(AS_C_STRING) > $@

# $(1) is a build directory, and $(2) its extra flags.
define variant
$(1)/obj/%.o: %.c
	$$(call say,CC,$$@)
	$$(Q)mkdir -p $$(@D)
	$$(Q)$$(CC) $$(USER_FLAGS) $$(PIC) $$(CFLAGS) $(2) -MMD -MP -c $$< -o $$@

$(patsubst %,$(1)/obj/user/attach/%.o,tracer map_budget proc_events): $$(SKELETONS)

$(1)/obj/user/presets/presets.o: $$(BUILD)/built_in_presets.inc

$(1)/obj/user/report/html.o: $$(BUILD)/html_template.inc

$(1)/libexecprof.a: $$(LIB_SOURCES:%.c=$(1)/obj/%.o)
	$$(call say,AR,$$@)
	$$(Q)$$(RM) $$@ && $$(AR) qcs $$@ $$^

$(1)/execprof-bpf: $$(COMMAND_SOURCES:%.c=$(1)/obj/%.o) $(1)/libexecprof.a
	$$(call say,LINK,$$@)
	$$(Q)$$(CC) $$(LDFLAGS) $(2) $$^ $$(LIBS) -o $$@
endef
$(eval $(call variant,$(BUILD)))
$(eval $(call variant,$(BUILD)/sanitized,$(SANITIZE)))

static: $(BUILD)/static/execprof-bpf

# Newer libelf also needs zstd.
$(BUILD)/static/execprof-bpf: $(COMMAND_SOURCES:%.c=$(BUILD)/obj/%.o) $(BUILD)/libexecprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(LDFLAGS) -static $^ $(LIBS) $(wildcard /usr/lib/*/libzstd.a) -o $@

$(BUILD)/$(SONAME): $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o) user/execprof.map
	$(call say,LINK,$@)
	$(Q)$(CC) $(LDFLAGS) $(SHARED) $(filter %.o,$^) $(LIB_LIBS) -o $@

$(LIBRARY): $(BUILD)/$(SONAME)
	$(Q)ln -sf $(SONAME) $@

$(BUILD)/unit/%: $(BUILD)/sanitized/obj/tests/unit/%.o $(BUILD)/sanitized/libexecprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(LDFLAGS) $(SANITIZE) $^ $(LIB_LIBS) -lcmocka -o $@

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)

# --- Installing ---

# Each is a file, and where it goes.
PROGRAMS = $(COMMAND):$(PREFIX)/bin/execprof-bpf
DATA = $(BUILD)/$(SONAME):$(LIBDIR)/$(SONAME) user/execprof.h:$(PREFIX)/include/execprof.h \
	docs/execprof-bpf.1:$(PREFIX)/share/man/man1/execprof-bpf.1 \
	user/cli/completion.bash:$(PREFIX)/share/bash-completion/completions/execprof-bpf \
	$(foreach file,$(wildcard examples/presets/*),$(file):$(SHARE)/presets/$(notdir $(file)))
SHARE = $(PREFIX)/share/execprof-bpf
LDCONFIG = $(if $(DESTDIR)$(SUDO),true,PATH="$$PATH:/sbin" ldconfig)
PKG_CONFIG_FILE = $(DESTDIR)$(LIBDIR)/pkgconfig/execprof.pc

install: all
	$(Q)for each in $(PROGRAMS); do install -D $${each%%:*} "$(DESTDIR)$${each#*:}" || exit; done
	$(Q)for each in $(DATA); do install -Dm644 $${each%%:*} "$(DESTDIR)$${each#*:}" || exit; done
	$(Q)ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libexecprof.so"
	$(Q)sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' user/execprof.pc.in | \
		install -Dm644 /dev/stdin "$(PKG_CONFIG_FILE)"
	$(Q)$(LDCONFIG)

uninstall:
	$(Q)for each in $(PROGRAMS) $(DATA); do $(RM) "$(DESTDIR)$${each#*:}"; done
	$(Q)$(RM) "$(DESTDIR)$(LIBDIR)/libexecprof.so" "$(PKG_CONFIG_FILE)"
	$(Q)rmdir "$(DESTDIR)$(SHARE)/presets" "$(DESTDIR)$(SHARE)" 2>/dev/null || true
	$(Q)$(LDCONFIG)

# --- Running. These build in a second make, once the tools are there. ---

BUILD_NOW = $(Q)$(MAKE) --no-print-directory -j$(shell nproc)
AS_ROOT = $(Q)$(SUDO) env PATH="$$PATH" PYTHONDONTWRITEBYTECODE=1

packages:
	$(Q)scripts/setup

setup:
	$(Q)scripts/setup $(VENV)

demo: setup
	+$(BUILD_NOW) all
	$(Q)examples/demo $(COMMAND) $(PYTHON)

test: setup
	+$(BUILD_NOW) test-unit
	+$(BUILD_NOW) test-e2e

test-unit: $(UNIT_TESTS)
	$(Q)for test in $^; do $$test || exit; done

# Two workers to a core, since a test waits for much of its time. A file's tests share their
# workloads, so they stay together. PYTEST_FLAGS='-n 0' runs one test at a time.
PARALLEL = -n $(shell echo $$((2 * $$(nproc)))) --maxprocesses 8 --dist loadfile --no-loadscope-reorder

test-e2e: $(COMMAND) $(LIBRARY)
	$(AS_ROOT) EXECPROF=$(abspath $<) $(PYTHON) -m pytest $(PARALLEL) $(PYTEST_FLAGS)

# The tests that depend on the interpreter, on every other one that can be had.
test-pythons: $(COMMAND) $(LIBRARY)
	$(Q)scripts/find-pythons > $(BUILD)/pythons
	$(AS_ROOT) EXECPROF=$(abspath $<) TEST_PYTHONS="$$(cat $(BUILD)/pythons)" \
		$(PYTHON) -m pytest -n 2 $(PYTEST_FLAGS)

# The same tests as test-e2e, under ASan and UBSan.
test-sanitized: $(BUILD)/sanitized/execprof-bpf $(LIBRARY)
	$(AS_ROOT) EXECPROF=$(abspath $<) $(PYTHON) -m pytest $(PYTEST_FLAGS)

# And with the kind of uprobe that kernels before 6.6 have, which is slow to remove.
test-classic: $(COMMAND) $(LIBRARY)
	$(AS_ROOT) EXECPROF=$(abspath $<) EXECPROF_CLASSIC_UPROBES=1 $(PYTHON) -m pytest $(PYTEST_FLAGS)

# The table of CUDA's entry points against a real libcuda, which needs no GPU.
test-driver: $(COMMAND)
	$(Q)scripts/find-driver > $(BUILD)/driver
	$(AS_ROOT) EXECPROF=$(abspath $<) DRIVER="$$(cat $(BUILD)/driver)" \
		$(PYTHON) -m pytest -k libcuda.so $(PYTEST_FLAGS)

# On the runtimes themselves. `torch` is a second version of PyTorch, and Inductor.
RUNTIMES ?= executorch halide old-halides llama max torch torch-pythons old-diffusers python3.12 \
	python3.14t transformers embeddings vllm max-serve
TESTS_executorch = tests/runtimes/test_executorch.py
TESTS_halide = tests/runtimes/test_halide.py
TESTS_old-diffusers = tests/e2e/test_diffusers.py tests/e2e/test_transformers.py
TESTS_python3.12 = tests/e2e/test_diffusers.py
TESTS_python3.14t = tests/e2e/test_diffusers.py
TESTS_llama = tests/runtimes/test_llama.py
TESTS_max = tests/runtimes/test_max.py
TESTS_max-serve = tests/runtimes/test_max_serve.py
TESTS_transformers = tests/runtimes/test_language_models.py
TESTS_embeddings = tests/runtimes/test_embeddings.py
TESTS_vllm = tests/runtimes/test_vllm.py
TESTS_torch = tests/runtimes/test_compiled_pipelines.py tests/e2e/test_compiles.py tests/e2e/test_inspect.py
TESTS_torch-pythons = tests/e2e/test_inspect.py

test-runtimes: $(COMMAND)
	$(Q)scripts/find-runtimes $(PYTHON) $(RUNTIMES) > $(BUILD)/runtimes
	$(AS_ROOT) EXECPROF=$(abspath $<) $$(cat $(BUILD)/runtimes) $(PYTHON) -m pytest \
		$(sort $(foreach runtime,$(RUNTIMES),$(TESTS_$(runtime)))) $(PYTEST_FLAGS)

# The HTML page, in a real browser.
test-browser: $(COMMAND)
	$(Q)scripts/install-packages chromium fonts-dejavu-core
	$(AS_ROOT) EXECPROF=$(abspath $<) $(PYTHON) -m pytest tests/web $(PYTEST_FLAGS)

# The README's two commands, in a new Debian 12 that has only make.
test-fresh:
	$(Q)scripts/install-packages debootstrap
	$(AS_ROOT) tests/fresh-system

# With EXECPROF=FILE it tests that build, and then builds and installs nothing. Without root it
# still saves traces.
test-gpu: $(if $(EXECPROF),,$(COMMAND))
	$(Q)$$($(SUDO) true && echo $(SUDO)) env PATH="$$PATH" PYTHONDONTWRITEBYTECODE=1 \
		EXECPROF=$(abspath $(or $(EXECPROF),$(COMMAND))) PYTHONPATH=tests \
		$(or $(wildcard $(PYTHON)),python3) tests/gpu/test_gpu.py

stress: setup
	+$(BUILD_NOW) all
	$(AS_ROOT) EXECPROF=$(abspath $(COMMAND)) $(PYTHON) -m pytest -v tests/stress $(PYTEST_FLAGS)

bench: setup
	+$(BUILD_NOW) all
	$(Q)scripts/install-packages bpftrace
	$(AS_ROOT) EXECPROF=$(abspath $(COMMAND)) PYTHONPATH=tests $(PYTHON) tests/bench/bench.py $(BENCH)

include tests/kernels/kernels.mk
include tests/fuzz/fuzz.mk

# --- Upkeep ---

SOURCES = $(shell find bindings bpf examples scripts tests tui user vmlinux .ci -type f)
C_FILES = $(filter %.c %.h %.cpp %.cu,$(SOURCES))
SCRIPTS = $(shell grep -lE '^.!/usr/bin/env bash' $(SOURCES)) $(filter %.bash,$(SOURCES))
GENERATOR = user/cpython/layouts/generate.c
PYTHON_HEADERS = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
CUDA_HEADERS = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13/include
EXECUTORCH_HEADERS = $(lastword $(subst =, ,$(shell scripts/find-runtimes $(PYTHON) executorch)))/executorch/include
CXX_FLAGS = -std=c++17 $(WARNINGS) -DC10_USING_CUSTOM_GENERATED_MACROS \
	$(addprefix -isystem $(EXECUTORCH_HEADERS),/ /executorch/runtime/core/portable_type/c10)
# How far the static analyzer follows each function's paths, which is most of lint's time.
ANALYZER_NODES ?= 225000
ANALYZER = -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)
TIDY = xargs -n 4 -P $(shell nproc) sh -c 'clang-tidy --quiet "$$@" -- $(ANALYZER) $(1)' tidy

lint: lint-c lint-rest

# Needs only the headers of $(PYTHON), and none of its packages.
lint-c: $(SKELETONS) $(BUILD)/built_in_presets.inc $(BUILD)/html_template.inc
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)echo $(BPF_SOURCES) | $(call TIDY,$(BPF_FLAGS))
	$(Q)echo $(filter-out $(BPF_SOURCES),$(filter %.c,$(C_FILES))) | \
		$(call TIDY,$(USER_FLAGS) -isystem $(PYTHON_HEADERS))

lint-rest:
	$(Q)echo $(filter %.cpp,$(C_FILES)) | $(call TIDY,$(CXX_FLAGS))
	$(Q)echo $(filter %.cu,$(C_FILES)) | \
		$(call TIDY,-x c++ -std=c++17 $(WARNINGS) -isystem $(CUDA_HEADERS) -Dclock64=clock)
	$(Q)scripts/check-folders > /dev/null
	$(Q)shellcheck $(SCRIPTS)
	$(Q)$(PYTHON) -m ruff check .
	$(Q)$(PYTHON) -m ruff format --check .
	$(Q)$(PYTHON) -m mypy

format:
	$(Q)clang-format -i $(C_FILES)
	$(Q)$(PYTHON) -m ruff format .

# Prints the table of user/cpython/layouts/ for the headers of $(PYTHON).
layout:
	$(Q)mkdir -p $(BUILD)
	$(Q)$(CC) $(USER_FLAGS) -isystem $(PYTHON_HEADERS) $(GENERATOR) -o $(BUILD)/generate-layout
	$(Q)$(BUILD)/generate-layout

# Draws the README's pictures from the real view of the example, and its HTML page.
picture: setup
	+$(BUILD_NOW) all
	$(Q)scripts/install-packages chromium fonts-dejavu-core
	$(AS_ROOT) EXECPROF=$(abspath $(COMMAND)) $(PYTHON) tests/picture.py docs/view.svg docs/page.webp

clean:
	$(Q)$(RM) -r $(BUILD)
