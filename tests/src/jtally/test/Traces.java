package jtally.test;

import static java.util.stream.Collectors.toSet;

import java.io.IOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import jdk.jfr.consumer.RecordedFrame;
import jtally.harness.Child;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.Sample;

/** The stacks that JVMTI saw in a run of the workload Oracle. A frame is "class.method:line", and the leaf is first. */
record Traces(Set<List<String>> stacks) {
    static Launch launch(Jdk jdk, String workload, Object... arguments) throws IOException, InterruptedException {
        return jdk.workload(workload, arguments).flags("-Doracle=" + jdk.compileC("oracle"));
    }

    static Traces of(Child jvm) throws IOException {
        return new Traces(Files.readAllLines(jvm.folder().resolve("traces.txt")).stream()
                .map(line -> Arrays.stream(line.split(" "))
                        // Before JDK 15, JVMTI adds a hash to the name of a lambda's class.
                        .map(frame -> frame.replaceAll("/\\d+;", ";"))
                        .map(frame -> frame.substring(1).replace(';', '.').replace('/', '.'))
                        .toList())
                .collect(toSet()));
    }

    static List<RecordedFrame> javaFrames(Sample sample) {
        return sample.event().getStackTrace().getFrames().stream()
                .filter(frame -> !frame.getType().equals("C++"))
                .toList();
    }

    static Stream<String> nativeFrames(Sample sample) {
        List<RecordedFrame> frames = sample.event().getStackTrace().getFrames();
        return IntStream.range(0, frames.size())
                .filter(i -> frames.get(i).getType().equals("C++"))
                .mapToObj(sample.frames()::get);
    }

    /** The Java frames of a sample, in the same form. */
    static List<String> describe(Sample sample) {
        return javaFrames(sample).stream()
                .map(frame -> frame.getMethod().getType().getName().replaceAll("[./]\\d+$", "") + "."
                        + frame.getMethod().getName() + ":" + Math.max(0, frame.getLineNumber()))
                .toList();
    }

    static String method(String frame) {
        return frame.substring(0, frame.lastIndexOf(':'));
    }

    /** Each pair of a method and the method that called it. */
    Set<List<String>> calls() {
        Set<List<String>> calls = new HashSet<>();
        for (List<String> stack : stacks) {
            for (int i = 1; i < stack.size(); i++) {
                calls.add(List.of(method(stack.get(i - 1)), method(stack.get(i))));
            }
        }
        return calls;
    }
}
