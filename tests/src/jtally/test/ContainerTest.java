package jtally.test;

import static jtally.harness.Cli.assertFails;
import static jtally.harness.Cli.assertHolds;
import static jtally.harness.Cli.ready;
import static jtally.harness.Cli.recording;
import static jtally.harness.Cli.work;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import jtally.harness.Child;
import jtally.harness.Command;
import jtally.harness.Jdk;
import jtally.harness.OnJdks;
import jtally.harness.Project;
import jtally.harness.Recording;
import jtally.harness.Sandbox;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Root attaches to a JVM of another user, in PID, mount and network namespaces of its own. */
final class ContainerTest {
    /** No account needs to have it. */
    private static final int USER = 54_321;

    /** Lays out a /tmp and a /var/tmp that exist only here, runs the test's own set-up, and becomes the JVM. */
    private static final String ENTRY = """
            set -e
            mkdir box
            mount -t tmpfs -o mode=1777 none box
            mkdir box/jdk box/classes
            mount --bind "$JDK" box/jdk
            mount --bind "$CLASSES" box/classes
            mount -t tmpfs -o mode=1777 none /var/tmp
            mount --no-mtab --move box /tmp
            cd /
            eval "$SET_UP"
            exec setpriv --reuid "$ID" --regid "$ID" --clear-groups "/tmp/jdk/$JAVA" -cp /tmp/classes Served
            """;

    private record Container(Child process, long pid) {
        Path inside(String path) {
            return Path.of("/proc/" + pid + "/root" + path);
        }
    }

    @BeforeEach
    void needsRoot() throws Exception {
        Child probe = Command.of("unshare", "--mount", "--pid", "--net", "--fork", "--mount-proc", "true").start();
        assumeTrue(probe.exitCode() == 0, "making namespaces needs root");
    }

    @OnJdks({8, 17, 25})
    void theFileArrivesOnTheCallersSide(Jdk jdk) throws Exception {
        Container container = start(jdk, USER, "");
        Child command = recording(container.pid, "cpu=1ms");
        work(container.process, 100);
        command.signal("INT");
        Recording recording = command.finish().recording();
        assertTrue(recording.count(sample -> sample.has("Served.hot")) >= 80);
        assertEquals(0, Files.getAttribute(recording.file(), "unix:uid"));
        assertEquals(USER, Files.getAttribute(container.inside("/tmp/.jtally-" + USER), "unix:uid"));

        Command.jtally("start", container.pid, "cpu=1ms").run();
        work(container.process, 100);
        for (String operation : List.of("dump", "stop")) {
            Recording fetched = Command.jtally(operation, container.pid).run().recording();
            assertTrue(fetched.count(sample -> sample.has("Served.hot")) >= 80, operation);
        }
        container.process.finish();
    }

    @Test
    void theLibraryAvoidsANoexecFolder() throws Exception {
        Container container = start(Jdk.newest(), USER, "mount -o remount,bind,noexec /tmp");
        brief(container).run();
        assertHolds("/var/tmp/.jtally-" + USER, Files.readString(Path.of("/proc/" + container.pid + "/maps")));
    }

    /** As Kubernetes mounts it. */
    @Test
    void aTmpThatIsOpenToAllWillDoForTheOnlyUser() throws Exception {
        Container container = start(Jdk.newest(), USER, "chmod 0777 /tmp; mount -o remount,bind,ro /var/tmp");
        brief(container).run();
        assertHolds(" /tmp/.jtally-" + USER, Files.readString(Path.of("/proc/" + container.pid + "/maps")));
    }

    /** The JVM is root's here, so that nothing but the handling of links protects the caller's folder. */
    @Test
    void aLinkInTheContainerLeadsNowhereOutside() throws Exception {
        Path outside = Sandbox.newFolder();
        Container container = start(Jdk.newest(), 0, "");
        Path trigger = Files.createSymbolicLink(container.inside("/tmp/.attach_pid1"), outside.resolve("trigger"));
        Files.createSymbolicLink(container.inside("/tmp/.jtally-0"), outside);
        assertFails(1, "/tmp", brief(container));
        Files.delete(trigger);
        brief(container).run();
        try (Stream<Path> made = Files.list(outside)) {
            assertEquals(List.of(), made.toList());
        }
    }

    /** Docker gives root neither of these two capabilities. */
    @Test
    void worksForARootThatCannotTrace() throws Exception {
        Container container = start(Jdk.newest(), USER, "");
        brief(container).through("setpriv", "--bounding-set", "-sys_ptrace,-sys_admin").run();
    }

    @Test
    void onlyTheOwnerAndRootGetIn() throws Exception {
        Container container = start(Jdk.newest(), USER, "");
        Path open = Sandbox.newFolder();
        Files.setAttribute(open, "unix:mode", 0777);
        Path command = Files.copy(Project.CLI, open.resolve("jtally"));
        assertFails(1, "as root", as(USER + 1, command, "record", container.pid, "-d", "10ms").in(open));
        as(USER, command, "record", container.pid, "-d", "10ms").in(open).run();
    }

    private static Command as(int user, Path program, Object... arguments) {
        return Command.of(program, arguments).through("setpriv", "--reuid", user, "--regid", user, "--clear-groups");
    }

    private static Command brief(Container container) {
        return Command.jtally("record", container.pid, "-d", "10ms");
    }

    private static Container start(Jdk jdk, int user, String setUp) throws IOException, InterruptedException {
        // The JDK links to libraries beside its home.
        Path prefix = jdk.version() == 8 ? jdk.home() : jdk.home().getParent().getParent();
        Child process = ready(Command.of("sh", "-c", ENTRY)
                .through("unshare", "--mount", "--pid", "--net", "--fork", "--kill-child", "--mount-proc")
                .env("JDK", prefix)
                .env("JAVA", prefix.relativize(jdk.tool("java")))
                .env("CLASSES", Project.WORKLOADS)
                .env("ID", user)
                .env("SET_UP", setUp));
        ProcessHandle jvm = ProcessHandle.of(process.pid()).orElseThrow().children().findFirst().orElseThrow();
        return new Container(process, jvm.pid());
    }
}
