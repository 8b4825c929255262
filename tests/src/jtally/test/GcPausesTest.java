package jtally.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.regex.Pattern;
import jdk.jfr.consumer.RecordedEvent;
import jtally.harness.Child;
import jtally.harness.Jdk;
import jtally.harness.OnJdks;
import org.junit.jupiter.api.Test;

/** The truth is the JVM's own log: a GC pause is a safepoint whose operation is a collector's. */
final class GcPausesTest {
    private static final Pattern COLLECTOR =
            Pattern.compile(".*Collect.*|.*GC.*|G1.*|Z.*(Mark|Relocate).*|Shenandoah.*");

    @OnJdks({8, 11, 17, 21})
    void aDefaultRecordingHasEveryPause(Jdk jdk) throws Exception {
        assertEveryPause(jdk, "G1");
    }

    @Test
    void everyCollectorAnnouncesItsPauses() throws Exception {
        for (String collector : List.of("Serial", "Parallel", "G1", "Z", "Shenandoah")) {
            assertEveryPause(Jdk.newest(), collector);
        }
    }

    private static void assertEveryPause(Jdk jdk, String collector) throws Exception {
        Child jvm = jdk.workload("Safepoints")
                .agent("")
                .flags("-XX:+Use" + collector + "GC", "-Xms1g", "-Xmx1g")
                .flags(SafepointLog.flags(jdk))
                .start();
        jvm.send("collections 4");
        List<RecordedEvent> pauses = jvm.finish().recording().events("jdk.GCPhasePause");
        List<SafepointLog> log = SafepointLog.parse(jdk, jvm.out()).stream()
                .filter(safepoint -> COLLECTOR.matcher(safepoint.operation()).matches())
                .toList();
        assertTrue(log.size() >= 4, collector);
        assertEquals(log.size(), pauses.size(), collector + " " + log);
        double closest = 0;
        for (int i = 0; i < log.size(); i++) {
            double stopped = log.get(i).total() - log.get(i).reaching();
            double share = pauses.get(i).getDuration().toNanos() / stopped;
            assertTrue(share <= 1.01, collector + ": a pause outlasts its safepoint");
            closest = Math.max(closest, share);
        }
        assertTrue(closest > 0.5, collector + ": no pause is more than " + closest + " of its safepoint");
    }
}
