# The assembler includes the web page's parts, so the compiler's dependency lists lack them.
$(BUILD)/obj/src/view/export/html/html.o build/unit/obj/src/view/export/html/html.o: \
	$(wildcard src/view/export/html/*.css src/view/export/html/*.js)
