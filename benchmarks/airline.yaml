tier: autonomous
denial_limit: null  # A recording cannot heed a refusal, so only the rules may refuse.
spin: {exempt: ["*"]}
remember:
  user: {from: get_user_details, key: args.user_id}
  trip: {from: [get_reservation_details, book_reservation, update_reservation_*], key: result.reservation_id}
rules:
  - deny: [cancel_reservation, update_reservation_*]
    unless: seen.trip[args.reservation_id].user_id == context.user
    reason: Look a reservation up first, and change only the customer's own.
    priority: 1  # Without a lookup the other rules are in doubt, and refuse too.
  - deny: cancel_reservation
    if: seen.trip[args.reservation_id].flights.exists(f, timestamp(f.date + "T23:59:59Z") < now)
    reason: A trip that has begun is not cancelled.
  - deny: cancel_reservation
    unless: seen.trip[args.reservation_id].cabin == "business"
      || seen.trip[args.reservation_id].insurance == "yes"
      || now - timestamp(seen.trip[args.reservation_id].created_at + "Z") <= duration("24h")
    reason: Cancelling needs business class, insurance or a booking of the last 24 hours.
  - deny: update_reservation_flights
    if: seen.trip[args.reservation_id].cabin == "basic_economy"
    unless: args.flights.map(f, [f.flight_number, f.date])
      == seen.trip[args.reservation_id].flights.map(f, [f.flight_number, f.date])
    reason: Basic economy keeps its flights.
  - deny: [update_reservation_flights, update_reservation_baggages]
    when: {payment_id: {glob: certificate_*}}
    reason: A certificate does not pay for a change.
  - deny: update_reservation_baggages
    if: args.total_baggages < seen.trip[args.reservation_id].total_baggages
    reason: Bags are not taken off.
  - deny: book_reservation
    if: size(args.passengers) > 5
      || size(args.payment_methods.filter(p, p.payment_id.startsWith("certificate_"))) > 1
    reason: A booking takes up to five passengers and one certificate.
  - deny: send_certificate  # The call names no reservation, so any that was looked up will do.
    if: seen.user[args.user_id].membership == "regular"
    unless: seen.trip.exists(id, seen.trip[id].user_id == args.user_id
      && (seen.trip[id].insurance == "yes" || seen.trip[id].cabin == "business"))
    reason: A regular member's certificate needs insurance or business class.
