package jtally.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.sun.tools.attach.VirtualMachine;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import jtally.harness.Child;
import jtally.harness.Command;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.OnJdks;
import jtally.harness.Project;
import jtally.harness.Recording;
import jtally.harness.Sample;
import jtally.harness.Sandbox;

/** The jar as a Java agent and as a library, and loading the agent more than once. */
class JarTest {
    private static final String JAVA_AGENT = "-javaagent:" + Project.JAR;

    private static Launch api(Jdk jdk, Object... steps) {
        return jdk.workload("ApiUser", steps).classPath(Project.JAR);
    }

    /** A burn takes 200 ms of CPU, and the period is 1 ms. A second agent would double the count. */
    private static void assertBurnt(Recording recording, Map<String, String> labels) {
        Function<Sample, Map<String, String>> labelsOf = recording.labels();
        long samples = recording.count(sample -> sample.has("ApiUser.burn") && labelsOf.apply(sample).equals(labels));
        assertEquals(200, samples, 40, "samples with " + labels);
    }

    private static Path copyOfAgent() throws Exception {
        return Files.copy(Project.AGENT, Sandbox.newFolder().resolve("libcopy.so"));
    }

    @OnJdks
    void javaAgentRecordsAndLeavesNoFileBehind(Jdk jdk) throws Exception {
        Path temporary = Sandbox.newFolder();
        Child jvm = api(jdk, "wait", "burn a").flags(JAVA_AGENT + "=cpu=1ms", "-Djava.io.tmpdir=" + temporary).start();
        jvm.expect("waiting");

        assertTrue(Files.readString(Path.of("/proc/" + jvm.pid() + "/maps")).contains(temporary.toString()));
        assertEquals(List.of(), List.of(temporary.toFile().list()));
        assertBurnt(jvm.finish().recording(), Map.of("burn", "a"));
    }

    @OnJdks({8, 25})
    void wrongSettingStopsTheLaunchWithAMessage(Jdk jdk) throws Exception {
        Child jvm = jdk.workload("Idle").flags(JAVA_AGENT + "=interval=1ms").start();

        assertEquals(1, jvm.exitCode());
        assertTrue(jvm.err().contains("cpu=1ms"), jvm.err());
        assertEquals("", jvm.out());
    }

    @OnJdks
    void apiLoadsTheAgentIdleAndItSeesOpenScopes(Jdk jdk) throws Exception {
        Child jvm = api(jdk, "wait", "label early", "running", "start cpu=fast", "stop", "start cpu=1ms", "burn a")
                .flags("-Xcheck:jni")
                .run();

        assertEquals("false", jvm.expect("running"));
        assertTrue(jvm.expect("start").matches(".*IllegalArgumentException.*fast.*"));
        assertTrue(jvm.expect("stop").contains("IllegalStateException"));
        // JDK 8's launcher earns warnings of its own.
        assertFalse(jvm.out().split("waiting")[1].contains("WARNING"), jvm.out());
        assertBurnt(jvm.recording(), Map.of("step", "early", "burn", "a"));
    }

    @OnJdks({8, 25})
    void classLoadersShareOneAgent(Jdk jdk) throws Exception {
        Child jvm = api(jdk, "elsewhere start cpu=1ms;burn a", "period", "burn b", "elsewhere running;burn c").run();

        assertEquals(List.of("period 1ms", "running true"), jvm.out().lines().toList());
        Recording recording = jvm.recording();
        Stream.of("a", "b", "c").forEach(label -> assertBurnt(recording, Map.of("burn", label)));
    }

    @OnJdks({8, 25})
    void secondLoadAtLaunchJoinsTheFirst(Jdk jdk) throws Exception {
        String path = "-agentpath:" + Project.AGENT;
        String copy = "-agentpath:" + copyOfAgent();
        for (String[] pair : new String[][] {{path, copy}, {path, JAVA_AGENT}, {JAVA_AGENT, path}}) {
            Child jvm = api(jdk, "burn a").flags(pair[0], pair[1] + "=cpu=1ms").run();
            assertBurnt(jvm.recording(), Map.of("burn", "a"));
        }
    }

    /** This JVM's attach API does not understand JDK 8's answers. */
    @OnJdks({11, 25})
    void attachedCopiesJoinTheFirst(Jdk jdk) throws Exception {
        Child jvm = api(jdk, "running", "wait", "period", "burn a").start();
        jvm.expect("waiting");
        VirtualMachine target = VirtualMachine.attach(String.valueOf(jvm.pid()));
        target.loadAgentPath(copyOfAgent().toString(), "cpu=5ms");
        target.loadAgent(Project.JAR.toString(), "cpu=1ms");
        target.detach();

        assertEquals("period 1ms", jvm.ask(""));
        assertBurnt(jvm.finish().recording(), Map.of("burn", "a"));
    }

    /** Runs the JVM in a mount namespace of its own, in which the folders are read-only or noexec. */
    private static Command restricted(Jdk jdk, Launch launch, String option, Object... folders) throws Exception {
        assumeTrue(Command.of("unshare", "-Urm", "true").start().exitCode() == 0, "no user namespaces");
        StringBuilder script = new StringBuilder("set -e; ");
        for (Object folder : folders) {
            script.append("mount --rbind %s %1$s; mount -o remount,bind,%s %1$s; ".formatted(folder, option));
        }
        // The project and the JDK may lie inside one of the folders.
        for (Path needed : List.of(Project.ROOT, jdk.installation())) {
            script.append("mount --rbind %s %1$s; mount -o remount,bind,exec %1$s; ".formatted(needed));
        }
        return launch.through("unshare", "-Urm", "sh", "-c", script + "cd \"$PWD\"; exec \"$@\"", "sh");
    }

    @OnJdks({8, 25})
    void temporaryFolderMayBeReadOnlyOrNoexec(Jdk jdk) throws Exception {
        for (String option : List.of("ro", "noexec")) {
            Path temporary = Sandbox.newFolder();
            Launch launch = api(jdk, "running").flags(JAVA_AGENT, "-Djava.io.tmpdir=" + temporary);
            assertEquals("running true\n", restricted(jdk, launch, option, temporary).run().out());
        }
    }

    @OnJdks({17, 21, 25})
    void withNoUsableFolderTheLibraryLoadsFromMemoryOrSaysWhy(Jdk jdk) throws Exception {
        Launch launch = api(jdk, "running").flags("-Duser.home=/tmp");
        String out = restricted(jdk, launch, "noexec", "/tmp", "/var/tmp", "/dev/shm").run().out();

        String refusal = "(?s).*IllegalStateException.*-agentpath.*/dev/shm.*";
        assertTrue(out.matches(jdk.version() >= 21 ? "running false\n" : refusal), out);
    }
}
