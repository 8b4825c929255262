import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import jtally.Labels;
import jtally.Profiler;

/** Carries out its arguments, each of which is a step of the Java API, and prints "STEP RESULT" where there is one. */
public final class ApiUser {
    private ApiUser() {}

    public static void main(String[] steps) throws Exception {
        for (String step : steps) {
            String[] words = step.split(" ", 2);
            try {
                Object result = perform(words[0], words.length > 1 ? words[1] : null);
                if (result != null) {
                    System.out.println(words[0] + " " + result);
                }
            } catch (IllegalArgumentException | IllegalStateException refusal) {
                System.out.println(words[0] + " " + refusal);
            }
        }
    }

    private static Object perform(String step, String argument) throws Exception {
        switch (step) {
            case "start":
                Profiler.get().start(argument);
                return null;
            case "stop":
                Profiler.get().stop();
                return null;
            case "running":
                return Profiler.get().isRunning();
            case "period":
                return Profiler.get().getCpuPeriod();
            case "label":
                Labels.set("step", argument);
                return null;
            case "burn":
                // The clock's first use loads classes, which is no part of the burn.
                Work.cpu();
                burn(argument);
                return null;
            case "wait":
                System.out.println("waiting");
                System.in.read();
                return null;
            case "elsewhere":
                inAnotherLoader(argument.split(";"));
                return null;
            default:
                throw new AssertionError(step);
        }
    }

    private static void burn(String label) {
        Labels.Scope scope = Labels.set("burn", label);
        Work.forCpu(200_000_000);
        scope.close();
    }

    /** As a web application does, with a copy of the jar's classes of its own. */
    private static void inAnotherLoader(String[] steps) throws Exception {
        URL[] path = {location(ApiUser.class), location(Profiler.class)};
        try (URLClassLoader loader = new URLClassLoader(path, null)) {
            Method main = loader.loadClass("ApiUser").getMethod("main", String[].class);
            main.invoke(null, (Object) steps);
        }
    }

    private static URL location(Class<?> type) {
        return type.getProtectionDomain().getCodeSource().getLocation();
    }
}
