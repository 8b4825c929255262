/** Usage: THREAD_NAME EXIT_CODE. Works for a moment under that name, prints the property "kept", and exits. */
public final class Brief {
    private static volatile long sink;

    private Brief() {}

    public static void main(String[] args) {
        Thread.currentThread().setName(args[0]);
        work();
        System.out.println(System.getProperty("kept"));
        System.exit(Integer.parseInt(args[1]));
    }

    private static void work() {
        for (int i = 0; i < 40_000_000; i++) {
            sink = sink * 31 + i;
        }
    }
}
