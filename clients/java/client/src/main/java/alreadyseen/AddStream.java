package alreadyseen;

import java.util.Collection;

/** Adds over the client's stream, as {@link Client#add} does. */
public final class AddStream implements AutoCloseable {
    private final RemoteFilter filter;

    AddStream(RemoteFilter filter) {
        this.filter = filter;
    }

    /** As {@link Client#add}. */
    public Verdicts add(Collection<String> urls) {
        return request(Inputs.urls(urls)).send();
    }

    /** As {@link Client#request} for {@link Operation#ADD}. */
    public Request request(Inputs inputs) {
        return new Request(filter, Operation.ADD, inputs);
    }

    /** Does nothing, since the client ends its stream when that is idle. */
    @Override
    public void close() {}
}
