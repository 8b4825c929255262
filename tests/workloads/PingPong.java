import java.util.concurrent.locks.LockSupport;

/** Two threads wake each other in turn. Each request for work gives the nanoseconds of a round trip. */
public final class PingPong {
    private static final int TRIPS = 50_000;
    private static volatile boolean away;

    private PingPong() {}

    public static void main(String[] arguments) throws Exception {
        Thread main = Thread.currentThread();
        Thread partner = new Thread(() -> {
            while (true) {
                while (!away) {
                    LockSupport.park();
                }
                away = false;
                LockSupport.unpark(main);
            }
        });
        partner.setDaemon(true);
        partner.start();
        Switchboard.serve(() -> {
            long start = System.nanoTime();
            for (int trip = 0; trip < TRIPS; trip++) {
                away = true;
                LockSupport.unpark(partner);
                while (away) {
                    LockSupport.park();
                }
            }
            return (System.nanoTime() - start) / TRIPS;
        });
    }
}
