import jtally.Profiler;

/** Runs a workload once for each argument "NAME:SETTINGS", in threads of that name and under those settings. */
final class Phases {
    interface Phase {
        void run(String name) throws Throwable;
    }

    private Phases() {}

    static void run(String[] arguments, Phase phase) throws Exception {
        for (String argument : arguments) {
            String[] parts = argument.split(":", 2);
            Profiler profiler = Profiler.get();
            if (profiler.isRunning()) {
                profiler.configure(parts[1]);
            } else {
                profiler.start(parts[1]);
            }
            start(parts[0], () -> phase.run(parts[0])).join();
        }
    }

    interface Task {
        void run() throws Throwable;
    }

    /** A daemon thread whose failure ends the JVM. */
    static Thread start(String name, Task task) {
        Thread thread = new Thread(
                () -> {
                    try {
                        task.run();
                    } catch (Throwable failure) {
                        failure.printStackTrace();
                        System.exit(1);
                    }
                },
                name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
