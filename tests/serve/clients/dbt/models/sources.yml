sources:
  - name: shop
    schema: public
    tables:
      - name: regions
        columns:
          - name: region_id
            data_tests: [unique, not_null]
      - name: customers
      - name: orders
        columns:
          - name: order_id
            data_tests: [unique, not_null]
          - name: amount
            data_tests: [not_null]
          - name: customer_id
            data_tests:
              - relationships:
                  arguments: {to: "source('shop', 'customers')", field: customer_id}
          - name: status
            data_tests:
              - accepted_values:
                  arguments: {values: [paid, open]}
