# Runs branch records through the sampler's BPF code on a machine whose CPU gives none.
test-programs: build/feed/branch_feed

build/feed/branch_feed.bpf.o: tests/feed/branch_feed.bpf.c $(BPF_HEADERS)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $@ $<

build/feed/branch_feed.skel.h: build/feed/branch_feed.bpf.o
	$(BPFTOOL) gen skeleton $< name branch_feed_bpf > $@

build/feed/branch_feed: tests/feed/branch_feed.c build/feed/branch_feed.skel.h \
		$(filter-out %/main.o,$(OBJECTS))
	$(CC) $(SOURCE_FLAGS) -isystem $(@D) $(CFLAGS) -o $@ $(filter-out %.h,$^) $(LIBS)
