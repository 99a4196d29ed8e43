package alreadyseen;

import alreadyseen.v1.Counts;
import alreadyseen.v1.FilterName;
import alreadyseen.v1.Site;
import alreadyseen.v1.UriUniqFilterGrpc;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/**
 * One filter on one server. Threads may share it, and adds that they make at the same time go in
 * one batch.
 *
 * <p>Each method sends its input in batches, sends a batch again while the server is away, and
 * throws {@link AlreadySeenException} if it fails for good. The methods that take a collection take
 * URLs; for keys, a maximum age or times, use {@link #request}.
 */
public final class Client implements AutoCloseable {
    private final Connection connection;
    private final RemoteFilter filter;

    Client(Connection connection, String filter, int batchSize) {
        this.connection = connection;
        this.filter = new RemoteFilter(connection, filter, batchSize);
    }

    public static ClientBuilder builder() {
        return new ClientBuilder(System.getenv());
    }

    /** Marks the URLs seen. Of all callers that add one URL, at most one is told NEW. */
    public Verdicts add(Collection<String> urls) {
        return request(Operation.ADD, Inputs.urls(urls)).send();
    }

    /** Adds the links of the page at {@code base}. See {@link Verdicts#urlsToFetch}. */
    public Verdicts add(Collection<String> hrefs, String base) {
        return request(Operation.ADD, Inputs.links(hrefs, base)).send();
    }

    /** {@link #add} with FORCED in place of SEEN. Restarts each URL's recrawl window. */
    public Verdicts addForce(Collection<String> urls) {
        return request(Operation.ADD_FORCE, Inputs.urls(urls)).send();
    }

    /** Marks URLs that were fetched some other way. */
    public Verdicts note(Collection<String> urls) {
        return request(Operation.NOTE, Inputs.urls(urls)).send();
    }

    /** Makes the next add of each URL NEW. Answers FORGOTTEN, or NEW if it was unseen. */
    public Verdicts forget(Collection<String> urls) {
        return request(Operation.FORGET, Inputs.urls(urls)).send();
    }

    /** Makes every URL of a host and its subdomains unseen. */
    public void forgetSite(String host) {
        forgetSite(host, "");
    }

    /** As {@link #forgetSite(String)}, for the paths that start with a prefix such as "/news/". */
    public void forgetSite(String host, String pathPrefix) {
        Site site =
                Site.newBuilder()
                        .setFilter(filter.name())
                        .setHost(host)
                        .setPathPrefix(pathPrefix)
                        .setRequestId(UUID.randomUUID().toString())
                        .build();
        connection.retry(UriUniqFilterGrpc.getForgetSiteMethod(), site);
    }

    /** Answers NEW or SEEN, and marks nothing. */
    public Verdicts contains(Collection<String> urls) {
        return request(Operation.CONTAINS, Inputs.urls(urls)).send();
    }

    /** Prepares any of those calls, on any inputs, in a form that can be sent again. */
    public Request request(Operation operation, Inputs inputs) {
        return new Request(filter, operation, inputs);
    }

    /** Another way to make adds. It gains nothing, since {@link #add} uses a stream too. */
    public AddStream addStream() {
        return new AddStream(filter);
    }

    /** The key that the filter gives each URL, or nothing for an invalid one. Marks nothing. */
    public List<Optional<String>> canonicalize(Collection<String> urls) {
        List<Optional<String>> keys = new ArrayList<>();
        for (String key : filter.canonicalize(Inputs.urls(urls))) {
            keys.add(key.isEmpty() ? Optional.empty() : Optional.of(key));
        }
        return keys;
    }

    public Counts count() {
        return connection.retry(
                UriUniqFilterGrpc.getCountMethod(),
                FilterName.newBuilder().setFilter(filter.name()).build());
    }

    /** The name of the filter that this client was made for. */
    public String filter() {
        return filter.name();
    }

    public Admin admin() {
        return new Admin(connection);
    }

    /** Closes the connections. Calls that are under way fail with CANCELLED. */
    @Override
    public void close() {
        filter.merger().close();
        connection.close();
    }
}
