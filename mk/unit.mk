# Each tests/unit/NAME_test.c is a cmocka program; the other files there are shared by all of them.
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(wildcard tests/unit/*_test.c))
UNIT_SOURCES := $(filter-out src/main.c %_test.c,$(SOURCES) $(wildcard tests/unit/*.c))
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=build/unit/obj/%.o)

# No test or benchmark may ask a server on the Internet for debug files.
unexport DEBUGINFOD_URLS

UNIT_RUNS := $(UNIT_TESTS:%=%.run)

.PHONY: test-unit $(UNIT_RUNS)
test-unit: $(UNIT_RUNS)
$(UNIT_RUNS): %.run: %
	@$<

build/unit/obj/%.o: %.c Makefile mk/unit.mk | $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

build/unit/libbpfpmu.a: $(UNIT_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

build/unit/%_test: build/unit/obj/tests/unit/%_test.o build/unit/libbpfpmu.a
	$(CC) $(SANITIZE) -o $@ $^ -lcmocka $(LIBS)

-include $(UNIT_OBJECTS:.o=.d) $(UNIT_TESTS:build/unit/%=build/unit/obj/tests/unit/%.d)
