package jtally.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.OnJdks;
import jtally.harness.Sample;

/** Each version of a class is gone within milliseconds, long before its samples are drained, and its memory reused. */
final class MethodNamesTest {
    private static final int VERSIONS = 40;
    /** Each version is compiled halfway through its run. */
    private static final Object[] EAGER = {
        "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Version*::*"
    };

    @OnJdks
    void surviveUnloading(Jdk jdk) throws Exception {
        assertNamed(jdk.workload("Versions", "unload", VERSIONS).flags(EAGER), "vm", true);
    }

    @OnJdks({8, 25})
    void surviveUnloadingWithoutCounters(Jdk jdk) throws Exception {
        assertNamed(jdk.workload("Versions", "unload", VERSIONS).flags("-Xint", "-XX:-UsePerfData"), "vm", true);
    }

    @OnJdks({8, 25})
    void surviveUnloadingWithAsyncGetCallTrace(Jdk jdk) throws Exception {
        assertNamed(jdk.workload("Versions", "unload", VERSIONS), "asgct", true);
    }

    @OnJdks
    void surviveRedefinition(Jdk jdk) throws Exception {
        assertNamed(Traces.launch(jdk, "Versions", "redefine", VERSIONS).flags(EAGER), "vm", false);
    }

    private static void assertNamed(Launch launch, String walker, boolean isRenamed) throws Exception {
        Set<Integer> seen = new HashSet<>();
        launch.flags("-XX:+UseSerialGC", "-Xmx32m").agent("cpu=250us,walker=" + walker);
        for (Sample sample : launch.run().recording().cpu()) {
            List<String> frames = Traces.describe(sample);
            int work = frames.stream().map(Traces::method).toList().indexOf("Versions.work");
            if (work < 0 || sample.event().getStackTrace().isTruncated()) {
                continue;
            }
            String version = frames.get(work + 1);
            int line = Integer.parseInt(version.substring(version.indexOf(':') + 1));
            assertEquals("Version" + (isRenamed ? line : "") + ".run:" + line, version);
            assertEquals("Versions.via" + line % 4, Traces.method(frames.get(work + 2)), frames::toString);
            seen.add(line);
        }
        assertTrue(seen.size() >= VERSIONS / 2, seen::toString);
    }
}
