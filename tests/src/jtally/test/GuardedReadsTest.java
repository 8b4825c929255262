package jtally.test;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import jtally.harness.Child;
import jtally.harness.Command;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.OnJdks;

/** The handler that guards the walkers' reads leaves the JVM's own use of faults as it was. */
final class GuardedReadsTest {
    @OnJdks({8, 25})
    void aRealCrashGivesItsReport(Jdk jdk) throws Exception {
        assertReported(crashing(jdk));
        assertReported(crashing(jdk).env("LD_PRELOAD", libjsig(jdk)));
    }

    @OnJdks({8, 25})
    void worksWithLibjsig(Jdk jdk) throws Exception {
        Child jvm = Traces.launch(jdk, "Chains", 100).agent("cpu=250us").env("LD_PRELOAD", libjsig(jdk)).run();
        RightFramesTest.assertSameAsJvmti(jvm.recording(), Traces.of(jvm));
    }

    @OnJdks
    void checkedJniPrintsNothingMore(Jdk jdk) throws Exception {
        // Without -Xrs, JDK 8 warns of a SIGINT that the shell ignores.
        Child plain = jdk.workload("Deep", 1, 50).flags("-Xcheck:jni", "-Xrs").run();
        Child jvm = jdk.workload("Deep", 300, 50).flags("-Xcheck:jni", "-Xrs").agent("cpu=1ms").run();
        assertEquals(plain.out() + plain.err(), jvm.out() + jvm.err());
        assertTrue(jvm.recording().count(sample -> sample.has("Deep.leaf") && sample.has("Deep.main")) > 100);
    }

    private static Launch crashing(Jdk jdk) throws Exception {
        return Traces.launch(jdk, "Oracle", 0x12340).flags("-XX:ErrorFile=crash.txt").agent("cpu=1ms");
    }

    private static void assertReported(Command command) throws Exception {
        Child jvm = command.through("prlimit", "--core=0").start();
        assertEquals(128 + 6, jvm.exitCode());
        String report = Files.readString(jvm.folder().resolve("crash.txt"), ISO_8859_1);
        assertTrue(report.lines().limit(20).anyMatch(line -> line.contains("Java_Oracle_crash")), jvm::out);
    }

    private static Path libjsig(Jdk jdk) throws IOException {
        try (Stream<Path> files = Files.walk(jdk.home())) {
            return files.filter(file -> file.endsWith("libjsig.so")).findFirst().orElseThrow();
        }
    }
}
