# make bench BENCH_FLAGS='--rounds 30 switches' runs a part of it.
.PHONY: bench
bench:
	@scripts/install-packages build bench
	@$(MAKE) -s -j$(JOBS) all workloads build/bench/empty_program
	$(SUDO) $(PYTHON) -B tests/bench/run $(BENCH_FLAGS)

build/bench/empty_program: tests/bench/empty_program.c
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CFLAGS) -o $@ $< -lbpf
