/** One thread works under each name in turn, and prints its CPU time under each. */
public final class Renamed {
    private Renamed() {}

    public static void main(String[] names) throws InterruptedException {
        for (String name : names) {
            Thread.currentThread().setName(name);
            long start = Work.cpu();
            Work.forCpu(400_000_000);
            System.out.println(name + " " + (Work.cpu() - start));
            // A sample is named when it is drained.
            Thread.sleep(150);
        }
    }
}
