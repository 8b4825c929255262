package jtally.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import jtally.harness.Child;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.OnJdks;
import jtally.harness.Project;
import jtally.harness.Recording;

final class SwitchingTest {
    /** The agent arrives when the threads already run, as after an attach. */
    @OnJdks
    void eventsGoOnAndOffUnderLoadWithoutAWord(Jdk jdk) throws Exception {
        List<String> events = new ArrayList<>(List.of("wall", "lock", "offheap"));
        List<String> types = new ArrayList<>(List.of(
                "profiler.WallClockSample", "jdk.JavaMonitorEnter", "jdk.ThreadPark", "jtally.OffHeapAllocation"));
        if (jdk.version() >= 11) {
            events.addAll(List.of("alloc", "live"));
            types.add("jdk.ObjectAllocationSample");
        }
        Launch launch = jdk.workload(jdk.version() >= 21 ? "VirtualFlicker" : "Flicker", events.toArray())
                .classPath(Project.JAR);
        // JDK 8's own launcher fails the check.
        if (jdk.version() >= 11) {
            launch.flags("-Xcheck:jni");
        }
        if (jdk.version() >= 24) {
            launch.flags("--sun-misc-unsafe-memory-access=allow", "--enable-native-access=ALL-UNNAMED");
        }
        Child jvm = launch.run();
        assertEquals("", jvm.err());
        assertTrue(jvm.out().startsWith("state: running"), jvm.out());
        assertFalse(jvm.out().toLowerCase().contains("warning"), jvm.out());
        assertTrue(jvm.out().contains("lock throttled: "), jvm.out());
        for (String file : List.of("early.jfr", "late.jfr")) {
            Recording recording = Recording.read(jvm.folder().resolve(file));
            types.forEach(type -> assertFalse(recording.events(type).isEmpty(), type + " in " + file));
        }
    }
}
