package jtally.test;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import jtally.harness.Child;
import jtally.harness.Command;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.OnJdks;
import jtally.harness.Recording;
import jtally.harness.Roots;
import jtally.harness.Sample;
import jtally.harness.Sandbox;

/** walker=asgct, and JVMs that offer less than HotSpot does. */
final class FallbackWalkerTest {
    private static final String STRUCTS = "gHotSpotVMStructs";

    @OnJdks
    void agreesWithJvmti(Jdk jdk) throws Exception {
        assertAgrees(Traces.launch(jdk, "Chains", 150).agent("cpu=250us,walker=asgct").run());
    }

    @OnJdks
    void recoversAtLeaves(Jdk jdk) throws Exception {
        Recording recording = WholeStacksTest.leaves(jdk, 80).agent("cpu=250us,walker=asgct").run().recording();
        Roots roots = WholeStacksTest.leafRoots(recording);
        // Unaided, it misses two in five.
        assertTrue(roots.samples() > 1500 && roots.percentMissed() < 5, roots::toString);
        assertTrue(recording.count(sample -> sample.has("Leaves.run") && sample.has("clock_gettime")) > 20);
    }

    @OnJdks({8, 25})
    void isChosenWithoutVmStructs(Jdk jdk) throws Exception {
        assertAgrees(without(jdk, Traces.launch(jdk, "Chains", 150).agent("cpu=250us"), STRUCTS).run());
    }

    @OnJdks(25)
    void withoutAnyWalkerTheApplicationRunsOn(Jdk jdk) throws Exception {
        Child jvm = without(jdk, jdk.workload("Deep", 10, 10).agent(""), STRUCTS, "AsyncGetCallTrace").run();
        String message = "no walker works on this JVM: the JVM exports no VMStructs, and the JVM exports no AsyncGet";
        assertTrue(jvm.err().contains(message), jvm.err());
    }

    /** It stops at a deoptimised caller; such a stack must be marked as cut. */
    private static void assertAgrees(Child jvm) throws Exception {
        Recording recording = jvm.recording();
        assertEquals("asgct", recording.info("walker").getLast());
        Traces traces = Traces.of(jvm);
        List<Sample> whole = recording.cpu().stream()
                .filter(sample -> sample.has("Java_Oracle_hold") && !sample.event().getStackTrace().isTruncated())
                .toList();
        assertTrue(whole.size() > 200, whole.size() + " samples");
        for (Sample sample : whole) {
            assertTrue(traces.stacks().contains(Traces.describe(sample)), () -> "" + Traces.describe(sample));
        }
    }

    /** Runs on a copy of the JDK, made of links, whose libjvm does not export these symbols. */
    private static Command without(Jdk jdk, Launch launch, String... symbols) throws IOException {
        Path home = jdk.tool("java").toRealPath().getParent().getParent();
        Path copy = Sandbox.newFolder();
        for (Path part : Stream.of("bin/java", "lib", "jre", "conf").map(home::resolve).toList()) {
            try (Stream<Path> files = Files.exists(part) ? Files.walk(part) : Stream.empty()) {
                for (Path file : files.filter(Files::isRegularFile).toList()) {
                    mirror(file, copy.resolve(home.relativize(file)), symbols);
                }
            }
        }
        List<String> words = new ArrayList<>(launch.words());
        words.removeFirst();
        // The copies no longer find their own libraries by relative paths.
        return Command.of(copy.resolve("bin/java"), words.toArray()).env("LD_LIBRARY_PATH", home.getParent());
    }

    private static void mirror(Path file, Path copy, String... symbols) throws IOException {
        Files.createDirectories(copy.getParent());
        switch (file.getFileName().toString()) {
            case "java", "libjli.so" -> Files.copy(file, copy, StandardCopyOption.COPY_ATTRIBUTES);
            case "libjvm.so" -> {
                String bytes = Files.readString(file, ISO_8859_1);
                for (String symbol : symbols) {
                    bytes = bytes.replace(symbol + "\0", "x" + symbol.substring(1) + "\0");
                }
                Files.writeString(copy, bytes, ISO_8859_1);
            }
            default -> Files.createSymbolicLink(copy, file);
        }
    }
}
