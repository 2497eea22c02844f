# make test-fuzz and make fuzz, which docs/contributing.md describes.

FUZZ ?= objects maps instructions events patterns reports
FUZZ_SECONDS ?= 300

FUZZ_DIR = $(BUILD)/fuzz
FUZZ_SUPPORT = $(filter-out tests/fuzz/fuzz_%.c,$(wildcard tests/fuzz/*.c))
# An input is a run of choices, so the operands of comparisons are no guide to it. The clock is a
# fake, so that an input does the same each time.
FUZZ_CFLAGS = -O1 $(SANITIZE) -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth \
	-Dclock_gettime=fake_clock__read
# The fakes come before the library, and so take the place of its functions. Addresses are keys of
# hash tables, and must not change from run to run.
FUZZ_LDFLAGS = $(SANITIZE) -fsanitize=fuzzer -Wl,--allow-multiple-definition -no-pie
FUZZ_OPTIONS = -timeout=10 -rss_limit_mb=1536 -malloc_limit_mb=64 -max_len=4096 -len_control=0 -entropic=0 \
	-print_funcs=0

FUZZ_RUNS_objects = 10000
FUZZ_RUNS_maps = 4000
FUZZ_RUNS_instructions = 3000
FUZZ_RUNS_events = 1000
FUZZ_RUNS_patterns = 10000
FUZZ_RUNS_reports = 400
FUZZ_SEEDS_reports = tests/e2e/saved

.PHONY: test-fuzz fuzz

$(FUZZ_DIR)/%: override CC = $(CLANG)
$(eval $(call variant,$(FUZZ_DIR),$(FUZZ_CFLAGS)))

$(FUZZ:%=$(FUZZ_DIR)/%): $(FUZZ_DIR)/%: $(FUZZ_DIR)/obj/tests/fuzz/fuzz_%.o \
		$(FUZZ_SUPPORT:%.c=$(FUZZ_DIR)/obj/%.o) $(FUZZ_DIR)/libexecprof.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(LDFLAGS) $(FUZZ_LDFLAGS) $^ $(LIB_LIBS) -o $@

# $(1) is a target, $(2) the corpus that it adds to, and $(3) its flags.
run_fuzzer = mkdir -p $(2) && UBSAN_OPTIONS=print_stacktrace=1 $(FUZZ_DIR)/$(1) $(FUZZ_OPTIONS) \
	-artifact_prefix=$(FUZZ_DIR)/$(1)- $(3) $(2) $(FUZZ_SEEDS_$(1))

test-fuzz:
	$(Q)scripts/install-packages libclang-rt-dev
	+$(BUILD_NOW) $(FUZZ:%=test-fuzz-%)

# Reloading the corpus and purging the allocator go by the real clock.
test-fuzz-%: $(FUZZ_DIR)/%
	$(call say,FUZZ,$*)
	$(Q)$(RM) -r $<.fresh
	$(Q)$(call run_fuzzer,$*,$<.fresh,-seed=1 -runs=$(FUZZ_RUNS_$*) -reload=0 \
		-purge_allocator_interval=-1) 2> $<.log || { grep -v '^#[0-9]' $<.log; false; }

fuzz:
	$(Q)scripts/install-packages libclang-rt-dev
	+$(BUILD_NOW) $(FUZZ:%=$(FUZZ_DIR)/%)
	$(Q)$(foreach target,$(FUZZ),$(call run_fuzzer,$(target),$(FUZZ_DIR)/corpus/$(target), \
		-max_total_time=$(FUZZ_SECONDS)) &&) true
