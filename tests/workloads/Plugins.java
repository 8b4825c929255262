/** Usage: HOST ALPHA BRAVO. Loads, runs and unloads two plug-ins in turn, at first very fast and then ever slower. */
public final class Plugins {
    private Plugins() {}

    private static native long run(String path, String function, long rounds);

    public static void main(String[] args) {
        System.load(args[0]);
        for (long rounds = 10_000; rounds <= 100_000_000; rounds *= 10) {
            long end = System.nanoTime() + 200_000_000;
            while (System.nanoTime() < end) {
                runAlpha(args[1], rounds);
                runBravo(args[2], rounds);
            }
        }
    }

    private static void runAlpha(String path, long rounds) {
        run(path, "alpha", rounds);
    }

    private static void runBravo(String path, long rounds) {
        run(path, "bravo", rounds);
    }
}
