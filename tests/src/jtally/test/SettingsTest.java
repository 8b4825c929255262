package jtally.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import jtally.harness.Child;
import jtally.harness.Command;
import jtally.harness.Jdk;
import jtally.harness.OnJdks;
import jtally.harness.Recording;
import jtally.harness.Sandbox;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Settings at a JVM's launch, and the JDK's own settings files. */
final class SettingsTest {
    private static List<String> inForce(Jdk jdk, String settings) throws Exception {
        return itemsOf(jdk.workload("Idle").agent(settings).run().recording());
    }

    private static List<String> itemsOf(Recording recording) {
        return List.of(recording.info("settings").getLast().split(","));
    }

    private static Path jfc(Jdk jdk, String name) {
        return jdk.home().resolve(jdk.version() == 8 ? "jre/lib/jfr" : "lib/jfr").resolve(name + ".jfc");
    }

    private static void assertHas(List<String> items, String... expected) {
        assertTrue(items.containsAll(List.of(expected)), items.toString());
    }

    @ParameterizedTest
    @CsvSource({
        "interval=1ms, Did you mean cpu=1ms?",
        "cpu=10, a duration needs",
        "file=absent/app.jfr, absent/app.jfr: No such file",
        "settings=absent.jfc, No such file",
    })
    void aWrongItemStopsTheLaunchAndLeavesAnOlderFileAlone(String item, String message) throws Exception {
        Path older = Files.writeString(Sandbox.newFolder().resolve("app.jfr"), "older");
        Child jvm = Jdk.newest().workload("Idle").agent("file=app.jfr," + item).in(older.getParent()).start();
        assertNotEquals(0, jvm.exitCode());
        assertTrue(jvm.err().contains(message), jvm.err());
        assertFalse(jvm.out().contains("ready"));
        assertEquals(List.of(older), jvm.files("*"));
        assertEquals("older", Files.readString(older));
    }

    @OnJdks
    void theJdksOwnFilesApply(Jdk jdk) throws Exception {
        assertHas(inForce(jdk, "settings=" + jfc(jdk, "default")), "cpu=20ms", "lock=20ms");
        List<String> profile = inForce(jdk, "lock=2ms,settings=" + jfc(jdk, "profile"));
        // JDK 8 cannot sample allocations, which its file asks for.
        assertHas(profile, "cpu=10ms", "lock=2ms", "safepoint=on", jdk.version() == 8 ? "alloc=off" : "alloc=512k");
    }

    @OnJdks(25)
    void thePresetsAreTheJdksFiles(Jdk jdk) throws Exception {
        for (String name : List.of("default", "profile")) {
            assertEquals(inForce(jdk, "settings=" + jfc(jdk, name)), inForce(jdk, "settings=" + name));
        }
    }

    @OnJdks(from = 17)
    void whatJfrConfigureWritesApplies(Jdk jdk) throws Exception {
        Path file = configure(jdk, "method-profiling=max", "allocation-profiling=high", "locking-threshold=3ms");
        assertHas(inForce(jdk, "settings=" + file), "cpu=1ms", "alloc.throttle=1000/s", "lock=3ms");
    }

    @OnJdks(25)
    void thePeriodOfTheCpuTimeSamplerIsEachThreads(Jdk jdk) throws Exception {
        Path file = configure(jdk, "jdk.CPUTimeSample#enabled=true", "jdk.CPUTimeSample#throttle=2ms");
        Child jvm = Script.launch(jdk, "settings=" + file).start();
        jvm.expect("ready");
        jvm.ask("background");
        long cpu = 0;
        for (int i = 0; i < 12; i++) {
            cpu += Long.parseLong(jvm.ask("left worker"));
        }
        Recording recording = jvm.finish().recording();
        assertHas(itemsOf(recording), "cpu=2ms");
        assertEquals(1, recording.count(sample -> sample.threadName().equals("worker")) * 2e6 / cpu, 0.05);
    }

    private static Path configure(Jdk jdk, String... options) throws Exception {
        Path file = Sandbox.newFolder().resolve("custom.jfc");
        Stream<Object> words = Stream.concat(Stream.of("configure", "--output", file), Stream.of(options));
        Command.of(jdk.tool("jfr"), words.toArray()).run();
        return file;
    }
}
