FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard))
scripts_for = $(shell awk 'FNR == 1 && /^\#!.*$(1)$$/ { print FILENAME } { nextfile }' $(FILES))
PYTHON_FILES = $(sort $(filter %.py,$(FILES)) $(call scripts_for,python3))
SHELL_FILES = $(sort $(filter %.sh %.bash,$(FILES)) $(call scripts_for,sh))
TYPED_PYTHON = $(filter-out tests/%,$(PYTHON_FILES))
TIDY_STAMPS := $(patsubst %,build/tidy/%.ok,$(SOURCES) $(BPF_SOURCES))

.PHONY: lint lint-style lint-tidy format
lint:
	@scripts/install-packages build lint
	@$(MAKE) lint-style lint-tidy

lint-style:
	@$(PYTHON) scripts/check-layers
	@clang-format --dry-run -Werror $(filter %.c %.h,$(FILES))
	@$(if $(PYTHON_FILES),$(PYTHON) -m flake8 $(PYTHON_FILES))
	@$(if $(TYPED_PYTHON),$(PYTHON) -m mypy --strict --scripts-are-modules $(TYPED_PYTHON))
	@shellcheck -x $(SHELL_FILES)

lint-tidy: $(TIDY_STAMPS)

# Depending on the object file brings in the headers that the source includes.
build/tidy/%.c.ok: $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet $*.c -- $(SOURCE_FLAGS)
	@touch $@

# The kernel sets a program's parameters, used or not.
build/tidy/bpf/%.bpf.c.ok: build/skeletons/%.bpf.o .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet --checks=-misc-unused-parameters bpf/$*.bpf.c -- $(BPF_FLAGS)
	@touch $@

format:
	@clang-format -i $(filter %.c %.h,$(FILES))
