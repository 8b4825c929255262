package jtally.test;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.tools.attach.VirtualMachine;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import javax.management.Notification;
import jtally.harness.Child;
import jtally.harness.Jdk;
import jtally.harness.Jmx;
import jtally.harness.Launch;
import jtally.harness.OnJdks;
import jtally.harness.Project;
import jtally.harness.Recording;
import jtally.harness.Sandbox;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;

/** The MBean from {@code -agentpath} alone. This JVM is the remote client. */
class MBeanTest {
    private static final List<String> LATE_JMX = List.of("ready", "servers 0", "running true", "manager Manager");

    private static long burnt(Recording recording) {
        return recording.count(sample -> sample.has("Managed.burn"));
    }

    private static BlockingQueue<Notification> listen(Jmx jmx) throws Exception {
        BlockingQueue<Notification> notifications = new LinkedBlockingQueue<>();
        jmx.server().addNotificationListener(jmx.name(), (sent, _) -> notifications.add(sent), null, null);
        return notifications;
    }

    @OnJdks
    void appearsWithTheServerAndCreatesNothingEarly(Jdk jdk) throws Exception {
        Child jvm = jdk.workload("LateJmx").agent("").run();

        assertEquals(LATE_JMX, jvm.out().lines().toList());
        assertEquals("", jvm.err());
    }

    @OnJdks({8, 25})
    void canBeSwitchedOff(Jdk jdk) throws Exception {
        assertEquals("absent", jdk.workload("LateJmx").agent("jmx=off").run().expect("running"));
    }

    @OnJdks({8, 17})
    @Timeout(60)
    void appearsUnderASecurityManager(Jdk jdk) throws Exception {
        Path policy = Files.writeString(Sandbox.newFolder().resolve("policy"), """
                grant {
                    permission java.net.SocketPermission "localhost:0-", "listen,accept,connect";
                    permission java.util.PropertyPermission "*", "read,write";
                    permission javax.management.MBeanPermission "*", "*";
                    permission javax.management.MBeanServerPermission "*";
                };
                """);
        Launch launch = jdk.workload("Managed").flags("-Djava.security.manager", "-Djava.security.policy=" + policy);
        Jmx jmx = Jmx.connect(launch.agent("").start());

        while (!jmx.server().isRegistered(jmx.name())) {
            Thread.sleep(10);
        }
        assertEquals(true, jmx.get("Running"));
    }

    @OnJdks
    void jvmWithoutJmxLoadsNoClassForIt(Jdk jdk) throws Exception {
        String loaded = jdk.workload("Idle").flags("-verbose:class").agent("").run().out();

        assertTrue(loaded.contains("Idle"));
        String ours = ".* (jtally|[a-z.]+management)\\..*";
        assertEquals(List.of(), loaded.lines().filter(line -> line.matches(ours)).toList());
    }

    @OnJdks({11, 25})
    void agentAndJarNeedOnlyTheBaseModule(Jdk jdk) throws Exception {
        Child jvm = jdk.workload("ApiUser", "label a", "running")
                .classPath(Project.JAR)
                .flags("--limit-modules", "java.base")
                .agent("")
                .run();

        assertEquals("running true\n", jvm.out());
        assertEquals("", jvm.err());
    }

    /** This JVM's attach API does not understand JDK 8's answers. */
    @OnJdks({11, 25})
    void appearsAfterAttach(Jdk jdk) throws Exception {
        Child withoutServer = jdk.workload("LateJmx").start();
        Child withServer = jdk.workload("Managed").start();
        withoutServer.expect("ready");
        Jmx jmx = Jmx.connect(withServer);
        for (Child jvm : List.of(withoutServer, withServer)) {
            VirtualMachine target = VirtualMachine.attach(String.valueOf(jvm.pid()));
            target.loadAgentPath(Project.AGENT.toString());
            target.detach();
        }

        assertEquals(true, jmx.get("Running"));
        assertEquals(LATE_JMX, withoutServer.finish().out().lines().toList());
    }

    @OnJdks
    void remoteClientRecordsDumpsAndDownloads(Jdk jdk) throws Exception {
        assertThrows(ClassNotFoundException.class, () -> Class.forName("jtally.ProfilerMXBean"));
        Child jvm = jdk.workload("Managed").agent("start=off").start();
        Jmx jmx = Jmx.connect(jvm);
        BlockingQueue<Notification> notifications = listen(jmx);
        assertEquals(false, jmx.get("Running"));
        assertThrows(IllegalStateException.class, () -> jmx.call("openStream"));

        jmx.call("start", "cpu=1ms, file=whole.jfr");
        assertThrows(IllegalStateException.class, () -> jmx.call("start", ""));
        jvm.ask("200");
        Recording dump = jmx.dump("first.jfr");
        assertEquals(200, burnt(dump), 20);
        assertEquals(burnt(dump), burnt(jmx.download()));

        Notification notification = notifications.poll(30, SECONDS);
        assertNotNull(notification);
        assertEquals("jtally.dump", notification.getType());
        assertEquals(jvm.folder().resolve("first.jfr").toString(), notification.getUserData());

        jmx.set("CpuPeriod", " 2 MS ");
        assertEquals("2ms", jmx.get("CpuPeriod"));
        jvm.ask("200");
        jmx.call("startupDone");
        assertTrue(jmx.get("Status").toString().contains("startupDone"));
        jmx.call("stop");
        assertEquals(false, jmx.get("Running"));
        assertEquals(100, burnt(Recording.read(jvm.folder().resolve("whole.jfr"))) - burnt(dump), 15);
        assertEquals("", jvm.finish().err());
    }

    @Test
    void everyEventHasAnAttribute() throws Exception {
        Jmx jmx = Jmx.connect(new Jdk(25).workload("Managed").agent("cpu=off").start());
        Map<String, String> values = Map.of("CpuPeriod", "3ms", "WallPeriod", "20ms", "AllocPeriod", "1m", "Live", "on",
                "LockPeriod", "2ms", "OffheapPeriod", "64k", "Safepoint", "on");

        for (Map.Entry<String, String> value : values.entrySet()) {
            jmx.set(value.getKey(), value.getValue());
            assertEquals(value.getValue(), jmx.get(value.getKey()));
            String key = value.getKey().replace("Period", "").toLowerCase();
            assertTrue(jmx.get("Settings").toString().contains(key + "=" + value.getValue()), key);
        }
        Object settings = jmx.get("Settings");
        for (String wrong : new String[] {"10", "fast", "", null, "1ms,wall=off"}) {
            assertThrows(IllegalArgumentException.class, () -> jmx.set("CpuPeriod", wrong), wrong);
        }
        assertThrows(IllegalArgumentException.class, () -> jmx.call("configure", "wall=off,interval=1ms"));
        assertEquals(settings, jmx.get("Settings"));
    }

    @Test
    void writesOnlyInsideDir() throws Exception {
        Path outside = Sandbox.newFolder();
        Path dir = Files.createDirectory(Sandbox.newFolder().resolve("dir"));
        Path victim = Files.writeString(outside.resolve("victim.jfr"), "untouched");
        Files.createSymbolicLink(dir.resolve("door"), outside);
        Files.createSymbolicLink(dir.resolve("link.jfr"), victim);
        Jmx jmx = Jmx.connect(Jdk.newest().workload("Managed").agent("dir=" + dir).start());
        List<String> escapes = List.of("../up.jfr", victim.toString(), "door/new.jfr", "door/victim.jfr", "script.sh");

        for (String name : escapes) {
            assertThrows(IllegalArgumentException.class, () -> jmx.call("dump", name), name);
        }
        assertThrows(IllegalArgumentException.class, () -> jmx.call("configure", "dir=" + outside));
        assertEquals(dir.resolve("good.html").toString(), jmx.call("dump", "good.html"));
        // A link may be refused or replaced, but not followed.
        attempt(() -> jmx.call("dump", "link.jfr"));
        jmx.call("stop");
        for (String name : escapes) {
            assertThrows(IllegalArgumentException.class, () -> jmx.call("start", "file=" + name), name);
        }
        attempt(() -> jmx.call("start", "file=link.jfr"));

        assertEquals("untouched", Files.readString(victim));
        assertEquals(List.of("victim.jfr"), List.of(outside.toFile().list()));
        assertEquals(List.of("dir"), List.of(dir.getParent().toFile().list()));
    }

    /** Whether the MBean did it, as opposed to refusing it. */
    private static boolean attempt(Callable<?> call) throws Exception {
        try {
            call.call();
            return true;
        } catch (IllegalArgumentException | IllegalStateException refusal) {
            return false;
        }
    }

    @Test
    void streamsAreBounded() throws Exception {
        Jmx jmx = Jmx.connect(Jdk.newest().workload("Managed").agent("").start());
        Object last = null;
        for (int open = 0; open < 16; open++) {
            last = jmx.call("openStream");
        }
        Object closed = last;

        assertThrows(IllegalStateException.class, () -> jmx.call("openStream"));
        jmx.call("closeStream", closed);
        jmx.call("closeStream", closed);
        assertThrows(IllegalArgumentException.class, () -> jmx.call("readStream", closed));
        assertFalse(jmx.download().cpu().isEmpty());
    }

    @Test
    void triggerSendsANotification() throws Exception {
        Child jvm = Jdk.newest().workload("Managed").agent("").start();
        Jmx jmx = Jmx.connect(jvm);
        BlockingQueue<Notification> notifications = listen(jmx);
        jmx.call("configure", "trigger=cpu>0.1%:1s");
        jvm.send("3000");

        Notification notification = notifications.poll(30, SECONDS);
        assertNotNull(notification);
        assertEquals("jtally.trigger", notification.getType());
        assertFalse(Recording.read(Path.of((String) notification.getUserData())).info("trigger").isEmpty());
    }

    @OnJdks({8, 25})
    void concurrentCallersGetWholeRecordings(Jdk jdk) throws Exception {
        Child jvm = jdk.workload("Managed").agent("cpu=1ms").start();
        Jmx jmx = Jmx.connect(jvm);
        jvm.ask("100");
        long expected = burnt(jmx.download());
        assertEquals(100, expected, 20);
        List<Executable> calls = new ArrayList<>();
        for (int round = 1; round <= 6; round++) {
            String name = round + ".jfr";
            String period = round + "ms";
            calls.add(() -> assertEquals(expected, burnt(jmx.dump(name)), name));
            calls.add(() -> assertEquals(expected, burnt(jmx.download()), "download"));
            calls.add(() -> jmx.call("dump", "same.jfr"));
            calls.add(() -> jmx.set("CpuPeriod", period));
            calls.add(() -> assertEquals(true, jmx.get("Running")));
        }
        try (ExecutorService callers = Executors.newFixedThreadPool(8)) {
            for (Future<?> result : calls.stream().map(call -> callers.submit(() -> assertAll(call))).toList()) {
                result.get();
            }
            assertEquals(expected, burnt(Recording.read(jvm.folder().resolve("same.jfr"))));
            for (String operation : List.of("stop", "start")) {
                Object[] arguments = operation.equals("start") ? new Object[] {"file=next.jfr"} : new Object[0];
                Callable<Boolean> call = () -> attempt(() -> jmx.call(operation, arguments));
                List<Future<Boolean>> results = callers.invokeAll(List.of(call, call, call, call));
                assertEquals(1, results.stream().filter(Future::resultNow).count(), operation);
            }
        }
        assertEquals("", jvm.finish().err());
    }
}
