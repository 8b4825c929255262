package jtally.test;

import java.io.IOException;
import java.nio.file.Path;
import jtally.harness.Child;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.Project;

/** What the tests that drive the workload Scripted share. */
final class Script {
    private Script() {}

    static Launch launch(Jdk jdk, String settings) {
        return jdk.workload("Scripted").agent(settings).classPath(Project.JAR);
    }

    static Child start(String settings, Path folder) throws IOException, InterruptedException {
        Child jvm = launch(Jdk.newest(), settings).in(folder).start();
        jvm.expect("ready");
        return jvm;
    }
}
