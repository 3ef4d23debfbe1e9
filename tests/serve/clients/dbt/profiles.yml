shop:
  target: server
  outputs:
    server:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('SHOP_PORT') | as_number }}"
      user: postgres
      password: ""
      dbname: shop
      schema: public
