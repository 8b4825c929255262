import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.LongAdder;

/**
 * A shop that serves orders for three seconds, with three problems for a profiler to find.
 *
 * <pre>jtally run -o shop.html cpu=1ms alloc lock -- java examples/Shop.java</pre>
 */
public final class Shop {
    private static final int CLERKS = 4;
    private static final int PRODUCTS = 10_000;
    private static final int ITEMS_IN_AN_ORDER = 100;
    private static final long OPENING_NANOS = 3_000_000_000L;

    private final Catalog catalog = new Catalog();
    private final Bank bank = new Bank();
    private final LongAdder orders = new LongAdder();

    public static void main(String[] args) throws InterruptedException {
        Shop shop = new Shop();
        long closingTime = System.nanoTime() + OPENING_NANOS;
        List<Thread> clerks = new ArrayList<>();
        for (int i = 1; i <= CLERKS; i++) {
            Thread clerk = new Thread(() -> shop.serveUntil(closingTime), "clerk-" + i);
            clerk.start();
            clerks.add(clerk);
        }
        for (Thread clerk : clerks) {
            clerk.join();
        }
        System.out.println("Served " + shop.orders + " orders and took " + shop.bank.balance() + " cents.");
    }

    private void serveUntil(long closingTime) {
        while (System.nanoTime() - closingTime < 0) {
            List<Product> cart = fillCart();
            bank.charge(total(cart), Receipt.print(cart));
            orders.increment();
        }
    }

    private List<Product> fillCart() {
        List<Product> cart = new ArrayList<>();
        for (int i = 0; i < ITEMS_IN_AN_ORDER; i++) {
            cart.add(catalog.find("SKU-" + ThreadLocalRandom.current().nextInt(PRODUCTS)));
        }
        return cart;
    }

    private static long total(List<Product> cart) {
        return cart.stream().mapToLong(product -> product.cents).sum();
    }

    private static final class Product {
        final String code;
        final long cents;

        Product(String code, long cents) {
            this.code = code;
            this.cents = cents;
        }
    }

    private static final class Catalog {
        private final List<Product> products = new ArrayList<>();

        Catalog() {
            for (int i = 0; i < PRODUCTS; i++) {
                products.add(new Product("SKU-" + i, 99 + i % 5_000));
            }
        }

        /** The CPU problem: every look-up reads through the list. A HashMap would go straight to the product. */
        Product find(String code) {
            for (Product product : products) {
                if (product.code.equals(code)) {
                    return product;
                }
            }
            throw new IllegalArgumentException("no product " + code);
        }
    }

    private static final class Receipt {
        /** The allocation problem: every line copies the whole receipt so far. A StringBuilder would not. */
        static String print(List<Product> cart) {
            String receipt = "";
            for (Product product : cart) {
                receipt += String.format("%-60s %8d%n", product.code, product.cents);
            }
            return receipt;
        }
    }

    private static final class Bank {
        private long balance;

        /** The lock problem: the other clerks wait during a slow call. Only the balance needs the lock. */
        synchronized void charge(long cents, String receipt) {
            send(receipt);
            balance += cents;
        }

        synchronized long balance() {
            return balance;
        }

        /** Stands for a call over the network. */
        private static void send(String receipt) {
            try {
                Thread.sleep(1 + receipt.length() / 4_000);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
