import java.util.Arrays;

/** Usage: CLASS ARGUMENT... Runs a workload, and tells tests/native/sampling-time.c when it has ended. */
public final class Metered {
    private Metered() {}

    private static native void ended();

    public static void main(String[] args) throws ReflectiveOperationException {
        System.load(System.getenv("LD_PRELOAD"));
        Object arguments = Arrays.copyOfRange(args, 1, args.length);
        Class.forName(args[0]).getMethod("main", String[].class).invoke(null, arguments);
        ended();
    }
}
