# Runs branch records through the sampler's BPF code on a machine whose CPU gives none.
test-programs: build/bpf/branch_feed

build/bpf/branch_feed.bpf.o: tests/bpf/branch_feed.bpf.c $(BPF_HEADERS)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $@ $<

build/bpf/branch_feed.skel.h: build/bpf/branch_feed.bpf.o
	$(BPFTOOL) gen skeleton $< name branch_feed_bpf > $@

build/bpf/branch_feed: tests/bpf/branch_feed.c build/bpf/branch_feed.skel.h \
		$(filter-out %/main.o,$(OBJECTS))
	$(CC) $(SOURCE_FLAGS) -isystem $(@D) $(CFLAGS) -o $@ $(filter-out %.h,$^) $(LIBS)
