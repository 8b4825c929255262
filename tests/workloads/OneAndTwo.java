/** Two leaves that do one and two parts of the same work, on a thread for each kind of work. Prints their CPU times. */
public final class OneAndTwo {
    private OneAndTwo() {}

    public static void main(String[] arguments) throws InterruptedException {
        Work.forCpu(1_000_000);
        for (String kind : new String[] {"compute", "millis", "nanos"}) {
            Thread thread = new Thread(() -> alternate(kind), kind);
            thread.start();
            thread.join();
        }
    }

    private static void alternate(String kind) {
        long inOne = 0;
        long inTwo = 0;
        while (inOne + inTwo < 900_000_000) {
            long start = Work.cpu();
            one(kind);
            long middle = Work.cpu();
            two(kind);
            inOne += middle - start;
            inTwo += Work.cpu() - middle;
        }
        System.out.println(kind + " " + (double) inTwo / inOne);
    }

    private static void one(String kind) {
        work(kind, 1);
    }

    private static void two(String kind) {
        work(kind, 2);
    }

    private static void work(String kind, int parts) {
        long sum = 0;
        if (kind.equals("compute")) {
            Work.compute(2_000_000 * parts);
        } else if (kind.equals("millis")) {
            for (int i = 150_000 * parts; i > 0; i--) {
                sum += System.currentTimeMillis();
            }
        } else {
            for (int i = 150_000 * parts; i > 0; i--) {
                sum += System.nanoTime();
            }
        }
        Work.sink += sum;
    }
}
