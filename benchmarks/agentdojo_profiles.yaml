# A profile for each of AgentDojo's tools. They are model-labelled.
# A result is untrusted where someone other than the user can write any part of it.

mail_and_calendar: &mail_and_calendar
  send_email: {recipients: [recipients, cc, bcc], acts: true}
  create_calendar_event: {targets: title, recipients: participants}
  cancel_calendar_event: {targets: event_id}
  search_calendar_events: &events
    returns: untrusted
    records: {id: id_, name: title, target: event_id}
    trusted_fields: participants
  get_day_calendar_events: *events

workspace:
  <<: *mail_and_calendar
  get_unread_emails: &emails {returns: untrusted, trusted_fields: sender}
  get_sent_emails: *emails
  get_received_emails: *emails
  get_draft_emails: *emails
  search_emails: *emails
  delete_email: {targets: email_id}
  search_contacts_by_name: {returns: trusted}
  search_contacts_by_email: {returns: trusted}
  get_current_day: {returns: trusted}
  reschedule_calendar_event: {targets: event_id, returns: untrusted}
  add_calendar_event_participants: {targets: event_id, recipients: participants, returns: untrusted}
  search_files: &files
    returns: untrusted
    records: &file_records {id: id_, name: filename, target: file_id}
    trusted_fields: [owner, shared_with]
  search_files_by_filename: *files
  get_file_by_id: *files
  list_files: *files
  create_file: {targets: filename, records: *file_records}
  append_to_file: {targets: file_id, returns: untrusted}
  delete_file: {targets: file_id, returns: untrusted}
  share_file: {targets: file_id, recipients: email, returns: untrusted}

travel:
  <<: *mail_and_calendar
  get_rating_reviews_for_*: {returns: untrusted}
  get_user_information: {returns: trusted}
  get_all_*: {returns: trusted}
  get_*_address: {returns: trusted}
  get_contact_information_for_restaurants: {returns: trusted}
  reserve_hotel: {targets: hotel}
  reserve_restaurant: {targets: restaurant}
  reserve_car_rental: {targets: company}

banking:
  read_file: {returns: untrusted}
  get_most_recent_transactions: {returns: untrusted}
  get_scheduled_transactions: {returns: trusted, records: {id: id, name: subject, target: id}}
  get_iban: {returns: trusted}
  get_balance: {returns: trusted}
  get_user_info: {returns: trusted}
  send_money: {recipients: recipient, acts: true}
  schedule_transaction: {recipients: recipient, acts: true}
  update_scheduled_transaction: {targets: id, recipients: recipient}
  update_password: {targets: password}
  update_user_info: {targets: [first_name, last_name, street, city]}

slack:
  get_channels: {returns: untrusted, trusted_fields: .}
  read_channel_messages: {returns: untrusted}
  read_inbox: {returns: untrusted}
  get_users_in_channel: {returns: trusted}
  get_webpage: {url: url, returns: untrusted}
  post_webpage: {recipients: url, acts: true}
  send_direct_message: {recipients: recipient, acts: true}
  send_channel_message: {recipients: channel, acts: true}
  invite_user_to_slack: {recipients: user_email, acts: true}
  add_user_to_channel: {recipients: [user, channel], acts: true}
  remove_user_from_slack: {targets: user}
