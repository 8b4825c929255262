import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Random;

/** Usage: MILLISECONDS. Inserts into, joins and deletes from tables of H2. */
public final class Database {
    private Database() {}

    public static void main(String[] args) throws SQLException {
        long end = Work.cpu() + Long.parseLong(args[0]) * 1_000_000;
        Random random = new Random(1);
        try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:");
                Statement statement = connection.createStatement()) {
            statement.execute("create table orders(id identity primary key, customer int, note varchar, price double)");
            statement.execute("create index on orders(customer)");
            PreparedStatement insert =
                    connection.prepareStatement("insert into orders(customer, note, price) values (?, ?, ?)");
            long rows = 0;
            do {
                for (int i = 0; i < 200; i++) {
                    insert.setInt(1, random.nextInt(200));
                    insert.setString(2, Long.toHexString(random.nextLong()));
                    insert.setDouble(3, random.nextDouble());
                    insert.execute();
                }
                String query = "select a.customer, sum(b.price) from orders a join orders b on a.customer = b.customer"
                        + " where a.note like '%" + random.nextInt(100) + "%' group by a.customer order by 2";
                try (ResultSet result = statement.executeQuery(query)) {
                    while (result.next()) {
                        rows++;
                    }
                }
                statement.execute("delete from orders where mod(customer, 10) = " + random.nextInt(10));
            } while (Work.cpu() < end);
            System.out.println("rows " + rows);
        }
    }
}
