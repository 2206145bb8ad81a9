# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target. It starts from the files in NAME_SEEDS, or in
# tests/fuzz/NAME/, with the words of tests/fuzz/NAME.dict if there is one. What it learns stays in
# build/fuzz/corpus, and an input that fails is written to build/fuzz/.
FUZZ_SECONDS ?= 60
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all \
	-Wno-missing-field-initializers
FUZZ_RUNS := $(patsubst tests/fuzz/%_fuzz.c,fuzz-%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_OBJECTS := $(patsubst %.c,build/fuzz/obj/%.o,$(filter-out src/main.c,$(SOURCES)))
recording_SEEDS := tests/recordings
binary_SEEDS := build/fuzz/binaries
unwind_SEEDS := $(binary_SEEDS)

.PHONY: fuzz $(FUZZ_RUNS)
fuzz:
	@scripts/install-packages build fuzz
	@$(MAKE) -s -j$(JOBS) $(FUZZ_RUNS:fuzz-%=build/fuzz/%_fuzz)
	@$(MAKE) $(FUZZ_RUNS)

$(FUZZ_RUNS): fuzz-%: build/fuzz/%_fuzz
	@mkdir -p build/fuzz/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -close_fd_mask=2 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=build/fuzz/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		build/fuzz/corpus/$* $($*_SEEDS) $(wildcard tests/fuzz/$*/)

fuzz-binary fuzz-unwind: | $(binary_SEEDS)
$(binary_SEEDS): tests/fuzz/make-binaries
	$< $@

# glibc's obstack.h aligns by arithmetic on a null pointer.
build/fuzz/obj/src/symbol/symtab.o: FUZZ_FLAGS += -fno-sanitize=pointer-overflow

build/fuzz/obj/%.o: %.c | $(SKELETONS)
	@mkdir -p $(@D)
	$(CLANG) $(SOURCE_FLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

build/fuzz/libbpfpmu.a: $(FUZZ_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

build/fuzz/%_fuzz: build/fuzz/obj/tests/fuzz/%_fuzz.o build/fuzz/libbpfpmu.a
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_RUNS:fuzz-%=build/fuzz/obj/tests/fuzz/%_fuzz.d)
