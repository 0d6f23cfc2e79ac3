# Installs programs that Maven serves as archives. Source it after install.bash.

# unpack_from_maven ARTIFACT DIR unpacks a tar.gz into DIR, unless DIR exists.
unpack_from_maven() {
	local artifact=$1 into=$2
	[ ! -d "$into" ] || return 0
	command -v mvn >/dev/null || apt_install maven
	echo "${0##*/}: downloading $artifact into $into"
	rm -rf "$into.partial"
	mkdir "$into.partial"
	(cd "$into.partial" && mvn --batch-mode --quiet -Dstyle.color=never org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
		"-Dartifact=$artifact" -DoutputDirectory=.) || fail "Maven could not download $artifact"
	tar -C "$into.partial" -xzf "$into.partial"/*.tar.gz || fail "could not unpack $artifact"
	rm "$into.partial"/*.tar.gz
	mv "$into.partial" "$into"
}
