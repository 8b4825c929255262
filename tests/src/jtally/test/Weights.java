package jtally.test;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.function.Predicate;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.Project;
import jtally.harness.Sample;

/** For tests of events that carry a weight. */
final class Weights {
    private Weights() {}

    /** A workload that changes the settings through the Java API; see {@code Phases}. */
    static Launch phases(Jdk jdk, String workload, String... phases) {
        return jdk.workload(workload, (Object[]) phases).agent("cpu=off,file=all.jfr").classPath(Project.JAR);
    }

    static Predicate<Sample> inThread(String name) {
        return sample -> sample.threadName().equals(name);
    }

    static long bytes(List<Sample> samples, Predicate<Sample> which) {
        return samples.stream().filter(which).mapToLong(sample -> sample.event().getLong("weight")).sum();
    }

    static void assertWithin(double percent, double truth, double estimate, String what) {
        System.out.printf("%s: %.3f of the truth%n", what, estimate / truth);
        assertEquals(truth, estimate, truth * percent / 100, what);
    }
}
