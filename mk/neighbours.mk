# Hoisted out of a loop, the offset of a field would be computed before the test that the kernel has
# that field, and a kernel without group scheduling would refuse the program.
build/skeletons/neighbours/neighbours.bpf.o build/skeletons/sleeps/sleeps.bpf.o \
	build/skeletons/regions/regions.bpf.o: BPF_FLAGS += -mllvm -disable-machine-licm
