package jtally.test;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import jtally.harness.Jdk;

/** One safepoint of the JVM's own log. Times are nanoseconds, or null where this JDK does not log them. */
record SafepointLog(String operation, Long sinceLast, long reaching, Long at, Long leaving, long total) {
    /** They make the JVM log to standard output. */
    static Object[] flags(Jdk jdk) {
        if (jdk.version() > 8) {
            return new Object[] {"-Xlog:safepoint"};
        }
        return new Object[] {
            "-XX:+PrintGCApplicationStoppedTime", "-XX:+PrintSafepointStatistics", "-XX:PrintSafepointStatisticsCount=1"
        };
    }

    static List<SafepointLog> parse(Jdk jdk, String log) {
        if (jdk.version() >= 17) {
            return all("Safepoint \"(\\w+)\".*", log).stream().map(SafepointLog::modern).toList();
        }
        List<MatchResult> names = all(jdk.version() == 8 ? "\\d: (\\w[\\w ]*?) +\\[" : "safepoint region: (\\w+)", log);
        List<SafepointLog> safepoints = new ArrayList<>();
        for (MatchResult times : all("stopped: ([\\d.]+) seconds, Stopping threads took: ([\\d.]+)", log)) {
            String name = names.get(safepoints.size()).group(1).replace("no vm operation", "Cleanup");
            safepoints.add(new SafepointLog(name, null, nanos(times.group(2)), null, null, nanos(times.group(1))));
        }
        return safepoints;
    }

    private static SafepointLog modern(MatchResult line) {
        Long leaving = time("Leaving safepoint", line);
        Long at = null;
        if (leaving != null) {
            Long cleanup = time("Cleanup", line);
            at = time("At safepoint", line) + (cleanup == null ? 0 : cleanup);
        }
        Long sinceLast = time("Time since last", line);
        return new SafepointLog(
                line.group(1), sinceLast, time("Reaching safepoint", line), at, leaving, time("Total", line));
    }

    private static Long time(String name, MatchResult line) {
        return all(name + ": (\\d+) ns", line.group()).stream()
                .findFirst()
                .map(time -> Long.valueOf(time.group(1)))
                .orElse(null);
    }

    private static long nanos(String seconds) {
        return Math.round(Double.parseDouble(seconds) * 1e9);
    }

    private static List<MatchResult> all(String pattern, String text) {
        return Pattern.compile(pattern).matcher(text).results().toList();
    }
}
