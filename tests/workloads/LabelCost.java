import jtally.Labels;

/** Usage: THREADS. Prints the nanoseconds of CPU that a scope takes to open and close, alone and inside another. */
public final class LabelCost {
    private static final int SCOPES = 5_000_000;

    private LabelCost() {}

    public static void main(String[] args) {
        for (int i = 1; i < Integer.parseInt(args[0]); i++) {
            Thread neighbour = new Thread(() -> {
                while (true) {
                    time();
                }
            });
            neighbour.setDaemon(true);
            neighbour.start();
        }
        for (int round = 0; round < 2; round++) {
            double outermost = time();
            Labels.Scope outer = Labels.set("tenant", "one");
            double nested = time();
            outer.close();
            if (round > 0) {
                System.out.println("outermost " + outermost + "\nnested " + nested);
            }
        }
    }

    private static double time() {
        String[] routes = {"/cart", "/pay", "/search", "/home"};
        long start = Work.cpu();
        for (int i = 0; i < SCOPES; i++) {
            Labels.set("route", routes[i & 3]).close();
        }
        return (double) (Work.cpu() - start) / SCOPES;
    }
}
