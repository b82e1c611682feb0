FROM replay-base
WORKDIR /app
RUN <<'SETUP'
set -eu
mkdir src build
echo 'soup 5' >src/starters.txt
printf 'risotto 14\ngnocchi 12\n' >src/mains.txt
cat >Makefile <<'MAKE'
build/menu.txt: build/starters.part build/mains.part
	test -f build/serial || echo 0 >build/serial
	echo $$(($$(cat build/serial) + 1)) >build/serial
	{ echo "build $$(cat build/serial)"; cat $^; } >$@

build/%.part: src/%.txt
	mkdir -p build
	tr a-z A-Z <$< >$@
MAKE
echo 'SOUP 5' >build/starters.part
echo 'RISOTTO 11' >build/mains.part
echo 2417 >build/serial
printf 'build 2417\nSOUP 5\nRISOTTO 11\n' >build/menu.txt
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
# A machine with a wrong clock wrote these.
touch -d 2037-01-01T12:00:00Z build/mains.part build/menu.txt
SETUP
